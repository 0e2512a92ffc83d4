"""Drops and shrinks attributes."""

from collections.abc import Iterator
from typing import Any

from minimizer.reductions.graph import chunks
from minimizer.subject import Subject
from program.editing import Editor
from program.ir import Kind
from program.operators import registry
from program.operators.spec import given


def plainer_sizes(subject: Subject) -> Iterator[Editor]:
    """`shape=[tvm.tir.const(2, "int64")]` becomes `shape=[2]`."""
    for chunk in chunks([index for index, node in enumerate(subject.nodes) if node.int64_sizes]):
        editor = subject.edit()
        for index in chunk:
            editor.change(index, int64_sizes=())
        yield editor


def use_python_api(subject: Subject) -> Iterator[Editor]:
    """`relay.Call(Op.get("sum"), [x], make_node(...))` becomes `relay.sum(x, axis=[1])`."""
    bare = [index for index in subject.program.calls if subject.nodes[index].attrs_type is not None]
    for chunk in chunks(bare):
        editor = subject.edit()
        for index in chunk:
            node = subject.nodes[index]
            defaults = spec.defaults if (spec := registry().get(node.name)) else {}
            attrs = {
                name: bool(value) if isinstance(defaults.get(name), bool) else value
                for name, value in given(node.attrs).items()
                if name not in defaults or defaults[name] != value
            }
            editor.change(index, attrs_type=None, attrs=attrs)
        yield editor


def drop(subject: Subject) -> Iterator[Editor]:
    """`sum(x, axis=[1], keepdims=True)` becomes `sum(x)`."""
    for index, node in enumerate(subject.nodes):
        if node.kind not in (Kind.CALL, Kind.FUNCTION) or node.attrs_type is not None:
            continue
        spec = registry().get(node.name)
        for dropped in chunks([name for name in node.attrs if not spec or name in spec.defaults]):
            editor = subject.edit()
            editor.change(
                index, attrs={name: value for name, value in node.attrs.items() if name not in dropped}
            )
            yield editor


def shrink(subject: Subject) -> Iterator[Editor]:
    """`padding=[3, 2]` becomes `padding=[1, 0]`."""
    for index in subject.program.calls:
        attrs = subject.nodes[index].attrs
        for name, value in attrs.items():
            for smaller in _smaller(value):
                editor = subject.edit()
                editor.change(index, attrs={**attrs, name: smaller})
                yield editor


def _smaller(value: Any) -> Iterator[Any]:
    if isinstance(value, bool):
        yield False
    elif isinstance(value, int):
        yield from dict.fromkeys((0, 1, 2, -1, value // 2, value - 1))
    elif isinstance(value, float) and abs(value) < 1e30:
        yield from dict.fromkeys((1.0, 0.0, float(round(value)), float(f"{value:.2g}")))
    elif isinstance(value, tuple):
        for position, item in enumerate(value):
            yield from ((*value[:position], smaller, *value[position + 1 :]) for smaller in _smaller(item))
