"""Specs that are stated in terms of another operator's."""

from types import ModuleType

from program.operators.spec import Operator


def spec_in(module: ModuleType, name: str) -> Operator:
    """The registry cannot be asked while it is still importing its modules."""
    return next(spec for spec in module.SPECS if spec.name == name)
