"""A hook that tells the script reducer what a script imported, computed and compared."""

from __future__ import annotations

import ast
import builtins
import collections
import contextlib
import hashlib
import importlib.machinery
import itertools
import math
import os
import sys
import traceback
from typing import Any, Callable, Iterator

import numpy as np

Record = Callable[[str, Any], None]

PROBE = "__probe__"
_MOST_CHANGES = 200  # recorded for one expression
_MOST_INFERENCES = 300  # each takes time in proportion to the graph
_LONGEST_LITERAL = 200
_MOST_PAIRS = 1 << 16


@contextlib.contextmanager
def watching(options: dict[str, Any], record: Record) -> Iterator[None]:
    sys.path += options.get("path", [])
    if "whole" in options:
        setattr(builtins, PROBE, _Probe(record, set(options["whole"])))
        sys.meta_path.insert(0, _ImportWatcher(record))
    try:
        yield
    except BaseException as error:
        frames = list(traceback.walk_tb(error.__traceback__))
        own = [n for n, (frame, _) in enumerate(frames) if frame.f_code.co_filename == sys.argv[0]]
        record("lines", [frames[position][1] for position in own])
        if own and options.get("compared"):
            with contextlib.suppress(Exception):
                record("compared", _compared(frames[own[-1] :]))
        raise


class _ImportWatcher:
    def __init__(self, record: Record) -> None:
        self._record = record

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and name.partition(".")[0] != "tvm":
            file = spec.origin or os.path.join(next(iter(spec.submodule_search_locations or [""])), "")
            if not file.startswith(os.path.dirname(os.__file__)) and "-packages/" not in file:
                self._record("module", [name, file])


class _Probe:
    """`__probe__(number, value)` records the value's kind and how to write one like it, and returns it."""

    def __init__(self, record: Record, whole: set[int]) -> None:
        self._record, self._whole = record, whole
        self._last: dict[int, Any] = {}
        self._changes: collections.Counter[int] = collections.Counter()
        self._relay_variables: dict[Any, str] = {}

    def __call__(self, number: int, value: Any = None) -> Any:
        if self._changes[number] < _MOST_CHANGES:
            description = type(value).__name__, ""
            with contextlib.suppress(Exception):
                description = self._describe(value, number in self._whole)
            if description != self._last.get(number) or number in self._whole:
                self._last[number] = description
                self._changes[number] += 1
                is_wanted = number in self._whole and description[0] == "array"
                self._record("value", [number, *description, np.array(value) if is_wanted else None])
        return value

    def _describe(self, value: Any, whole: bool) -> tuple[str, str]:
        classes = {f"{base.__module__}.{base.__name__}" for base in type(value).__mro__}
        if _is_plain(value, math.inf if whole else _LONGEST_LITERAL):
            return "plain", repr(value) if whole or len(repr(value)) <= _LONGEST_LITERAL else ""
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            return "array", f"np.ones({value.shape}, {value.dtype.name!r})"
        if "tvm.te.tensor.Tensor" in classes:
            return "tensor", f"te.placeholder({_type_arguments(value, '')})"
        if type(value) in (list, tuple) and any(type(item).__name__ in ("Tensor", "Var") for item in value):
            return "tensors", ""
        if "tvm.ir.expr.RelayExpr" in classes and type(value).__name__ != "Function":
            return "relay", self._relay_variable(value)
        if classes & {"tvm.ir.expr.PrimExpr", "tvm.te.tensor.TensorSlice"}:
            return "scalar", ""
        if "tvm.target.target.Target" in classes:
            return "target", f"tvm.target.Target({str(value)!r})"
        if type(value).__name__ == "Device" and str(value).startswith("cpu"):
            return "device", "tvm.cpu()"
        # Relax often takes floats for indices and sizes, so these are no kind with the other tensors.
        if str(getattr(getattr(value, "ty", None), "dtype", "")).endswith(("int32", "int64")):
            return f"{type(value).__name__} of integers", ""
        return type(value).__name__, ""

    def _relay_variable(self, value: Any) -> str:
        known = self._relay_variables
        if value not in known and len(known) < _MOST_INFERENCES:
            known[value] = ""
            with contextlib.suppress(Exception):
                found = sys.modules["tvm.relay"].transform.InferTypeLocal(value)
                known[value] = f"relay.var('x', {_type_arguments(found, 'shape=')})"
        return known.get(value, "")


def _type_arguments(tensor: Any, keyword: str) -> str:
    dtype = "" if tensor.dtype == "float32" else f", dtype={str(tensor.dtype)!r}"
    return f"{keyword}{tuple(int(size) for size in tensor.shape)}{dtype}"


def _is_plain(value: Any, longest: float) -> bool:
    if type(value) in (list, tuple, dict):
        items = value.items() if isinstance(value, dict) else value
        return len(value) < longest and all(_is_plain(item, longest / 2) for item in items)
    return type(value) in (int, str, bool, type(None)) or (type(value) is float and math.isfinite(value))


def _compared(frames: list[tuple[Any, int]]) -> list[str]:
    """What the check that failed was looking at. The frames begin with the script's innermost."""
    if len(frames) > 1:
        callee = frames[1][0]
        values = [callee.f_locals.get(name) for name in callee.f_code.co_varnames[:2]]
    else:
        frame, line = frames[0]
        scope = {**frame.f_globals, **frame.f_locals}
        values = [scope[name] for name in _names_deciding(frame.f_code.co_filename, line) if name in scope]
    values = [value.numpy() if type(value).__name__ == "NDArray" else value for value in values]
    arrays = [value for value in values if isinstance(value, np.ndarray)]
    if len(arrays) == 2 and arrays[0].shape == arrays[1].shape:
        unequal = arrays[0] != arrays[1]
        pairs = zip(*(array[unequal][:_MOST_PAIRS].tolist() for array in arrays))
        return sorted({repr(pair) for pair in pairs})
    texts = (
        value.tobytes() if isinstance(value, np.ndarray) else str(value).encode()
        for value in values
        if not callable(value) and not isinstance(value, type(sys)) and "0x" not in repr(value)
    )
    return [hashlib.sha256(b"\0".join(sorted(texts))).hexdigest()]


def _names_deciding(file: str, line: int) -> list[str]:
    with open(file, "rb") as source:
        nodes: list[Any] = list(ast.walk(ast.parse(source.read())))
    around = [node for node in nodes if isinstance(node, ast.stmt)]
    around = [node for node in around if node.lineno <= line <= (node.end_lineno or 0)]
    tests = [getattr(node, "test", node) for node in around if hasattr(node, "test") or node is around[-1]]
    inside = itertools.chain.from_iterable(map(ast.walk, tests))
    return list(dict.fromkeys(node.id for node in inside if isinstance(node, ast.Name)))
