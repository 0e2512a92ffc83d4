"""Puts back what Python 3.14 took out of `ast`, in a process that imports TVM.

Without it, TVM 0.19 cannot parse its hybrid scripts, which include every shape function, and cannot import
`relay.testing`. Every start of Python loads this file, so it imports nothing until then.
"""

import sys

# The classes that `ast.Constant` replaced, with the exact types of their values.
_LITERALS = {"NameConstant": (bool, type(None)), "Num": (int, float, complex), "Str": (str,)}


class _Watcher:
    """It finds no module, and only sees what is looked for."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "tvm":
            _restore()


class _Literal(type):
    def __instancecheck__(cls, node: object) -> bool:
        return _class_of(node) == cls.__name__

    def __call__(cls, value: object) -> object:
        return sys.modules["ast"].Constant(value)


def restore_for_tvm() -> None:
    sys.meta_path.insert(0, _Watcher())


def _class_of(node: object) -> str:
    value = getattr(node, "value", ...) if isinstance(node, sys.modules["ast"].Constant) else ...
    return next((name for name, types in _LITERALS.items() if type(value) in types), "")


def _restore() -> None:
    import ast

    def visit_constant(visitor: ast.NodeVisitor, node: ast.Constant) -> object:
        return getattr(visitor, f"visit_{_class_of(node)}", visitor.generic_visit)(node)

    vars(ast).update({name: _Literal(name, (), {}) for name in _LITERALS})
    alias = property(lambda node: node.value, lambda *_: None)  # TVMScript passes them beside `value`
    ast.Constant.n = ast.Constant.s = alias  # type: ignore[attr-defined]
    ast.NodeVisitor.visit_Constant = visit_constant  # type: ignore[assignment,method-assign]
