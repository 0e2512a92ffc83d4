"""Runs code on the TVM under test, in disposable processes."""
