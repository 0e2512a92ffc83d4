"""The code that runs inside the interpreter under test.

It needs only Python 3.8, NumPy 1 or 2 and that TVM, and imports its own modules relatively, because
`launch.py` loads it by path under a private name.
"""
