"""Frozen dataclasses as plain data: JSON values and arrays."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from program import case, ir, types

_CLASSES: dict[str, type] = {}


def storable[T: type](cls: T) -> T:
    """Let a dataclass be stored. Its name and the names of its fields become part of the format."""
    _CLASSES[cls.__name__] = cls
    return cls


for _module in (types, ir, case):
    for _member in vars(_module).values():
        if isinstance(_member, type) and dataclasses.is_dataclass(_member):
            storable(_member)


def to_plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        fields = {field.name: to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"@": type(value).__name__, **fields}
    if isinstance(value, Mapping):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    return value


def from_plain(value: Any) -> Any:
    """Invert `to_plain`. Every sequence comes back as a tuple."""
    if isinstance(value, list):
        return tuple(from_plain(item) for item in value)
    if not isinstance(value, dict):
        return value
    fields = {key: from_plain(item) for key, item in value.items()}
    if "@" not in fields:
        return fields
    cls = _CLASSES[fields.pop("@")]
    if cls is ir.Node:
        fields["kind"] = ir.Kind(fields["kind"])
    return cls(**fields)
