"""Relax's operators, under the names that TVM registers: `relax.concat`, `relax.nn.conv2d`.

Operands and attributes are those of the Python API. Most specs borrow the draw and the reference of a Relay
operator (see `deriving`), and only what Relay lacks has a reference here.
"""
