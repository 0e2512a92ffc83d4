"""The types of values in a program."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np

IEEE_FLOATS = ("float32", "float64", "float16")
FLOATS = (*IEEE_FLOATS, "bfloat16")
SIGNED = ("int32", "int64", "int16", "int8")
UNSIGNED = ("uint32", "uint64", "uint16", "uint8")
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + INTEGERS
BOOL = ("bool",)
DTYPES = NUMBERS + BOOL


def is_float(dtype: Any) -> bool:
    """NumPy's own tests do not count bfloat16."""
    return np.dtype(dtype).kind == "f" or dtype == ml_dtypes.bfloat16 or dtype == "bfloat16"


def float_limits(dtype: Any) -> Any:
    return ml_dtypes.finfo(dtype)


@dataclass(frozen=True)
class TensorType:
    shape: tuple[int | None, ...]  # None is a dimension known only at run time
    dtype: str

    @property
    def is_static(self) -> bool:
        return None not in self.shape

    def admits_shape(self, array: np.ndarray) -> bool:
        sizes = zip(self.shape, array.shape, strict=False)
        return len(self.shape) == array.ndim and all(ours in (None, its) for ours, its in sizes)

    def admits(self, array: np.ndarray) -> bool:
        return self.admits_shape(array) and (self.dtype == array.dtype.name or self.dtype not in DTYPES)

    @staticmethod
    def of(array: np.ndarray) -> TensorType:
        return TensorType(array.shape, array.dtype.name)


@dataclass(frozen=True)
class TupleType:
    fields: tuple[Type, ...]


@dataclass(frozen=True)
class FunctionType:
    params: tuple[Type, ...]
    result: Type
    variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class RefType:
    content: Type


@dataclass(frozen=True)
class DataType:
    """An algebraic data type applied to its arguments."""

    name: str
    arguments: tuple[Type, ...] = ()


@dataclass(frozen=True)
class TypeVariable:
    name: str  # unique in its program


Type = TensorType | TupleType | FunctionType | RefType | DataType | TypeVariable


def parts(type_: Type | None) -> list[Type]:
    """The type itself and every type nested in it."""
    inner: tuple[Type, ...] = ()
    match type_:
        case None:
            return []
        case TupleType(fields) | DataType(_, fields):
            inner = fields
        case FunctionType(params, result, variables):
            inner = (*params, result, *map(TypeVariable, variables))
        case RefType(content):
            inner = (content,)
    return [type_, *(part for each in inner for part in parts(each))]


def tensors(type_: Type | None) -> list[TensorType]:
    return [part for part in parts(type_) if isinstance(part, TensorType)]


def is_data(type_: Type | None) -> bool:
    """Whether values of this type are tensors, or tuples that hold nothing else."""
    return type_ is not None and all(isinstance(part, TensorType | TupleType) for part in parts(type_))


def map_tensors(type_: Type, change: Callable[[TensorType], TensorType]) -> Type:
    def each(types: tuple[Type, ...]) -> tuple[Type, ...]:
        return tuple(map_tensors(inner, change) for inner in types)

    match type_:
        case TensorType():
            return change(type_)
        case TupleType(fields):
            return TupleType(each(fields))
        case FunctionType(params, result):
            return replace(type_, params=each(params), result=map_tensors(result, change))
        case RefType(content):
            return RefType(map_tensors(content, change))
        case DataType(name, arguments):
            return DataType(name, each(arguments))
    return type_
