"""Replaces a user's values and names with plain ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from minimizer.ordering import neutral_name, params_by_first_use
from minimizer.reductions.graph import chunks
from minimizer.reductions.tensors import set_array, sources
from minimizer.subject import Subject
from program.case import Case
from program.dialect import dialect_of
from program.editing import Editor
from program.ir import Kind
from program.types import is_float


def constants_to_inputs(subject: Subject) -> Iterator[Editor]:
    """A constant that stays is one that the fault needs."""
    for chunk in chunks([index for index, node in enumerate(subject.nodes) if node.kind is Kind.CONST]):
        editor = subject.edit()
        for index in chunk:
            subject.cut(editor, index, constant=False)
        yield editor
        # FoldConstant runs the debug executor, so what fails while folding may be a fault of that executor.
        if subject.case.config.executor and all(
            subject.is_constant[index] for index in subject.program.calls
        ):
            editor.case = subject.case.configured(
                executor=dialect_of(subject.program).control.executor, runs=True
            )
            yield editor


def _counting(array: np.ndarray) -> np.ndarray:
    return np.arange(1, array.size + 1).reshape(array.shape)


def _digits(array: np.ndarray) -> np.ndarray:
    return np.random.default_rng(array.size).integers(0 if array.dtype.kind == "u" else -4, 5, array.shape)


def _rounded(decimals: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda array: (
        np.round(array.astype(np.float64), decimals) + 0.0 if is_float(array.dtype) else array
    )


def plainer_values(subject: Subject) -> Iterator[Editor]:
    """`[0.8137, -2.2041]` becomes `[1, 1]`, or else `[1, 2]`, `[1, -2]` or `[0.81, -2.2]`."""
    arrays = sources(subject)
    for simplify in (np.ones_like, _counting, _rounded(0), _digits, _rounded(2)):
        for chunk in chunks(list(arrays)):
            editor = subject.edit()
            for index in chunk:
                with np.errstate(all="ignore"):
                    set_array(editor, index, np.asarray(simplify(arrays[index])).astype(arrays[index].dtype))
            yield editor


def neutral_names(subject: Subject) -> Iterator[Case]:
    """`customer_embedding` becomes `x`, and the inputs are listed in the order of their use."""
    editor = subject.edit()
    for param in params_by_first_use(subject.program):
        editor.inputs[twin := editor.add(subject.nodes[param])] = editor.inputs[param]
        editor.redirect(param, twin)
    yield with_neutral_names(editor.finish())
    yield with_neutral_names(subject.case)


def with_neutral_names(case: Case) -> Case:
    program = case.program
    params = {param: neutral_name(place) for place, param in enumerate(program.params)}
    inputs = {program.nodes[param].name: name for param, name in params.items()}
    # An external function must keep the name that its `global_symbol` gives.
    own = [
        name for name, index in program.functions.items() if not program.nodes[index].attrs and name != "main"
    ]
    functions = {name: name for name in program.functions} | {name: f"f{n}" for n, name in enumerate(own)}
    nodes = list(program.nodes)
    for index, node in enumerate(nodes):
        if node.kind in (Kind.VAR, Kind.GLOBAL):
            nodes[index] = replace(
                node, name=params.get(index, "") if node.kind is Kind.VAR else functions[node.name]
            )
    renamed = {functions[name]: index for name, index in program.functions.items()}
    return replace(
        case,
        program=replace(program, nodes=tuple(nodes), functions=renamed),
        inputs={inputs[name]: value for name, value in case.inputs.items()},
        configs=tuple(replace(c, bound=tuple(inputs[name] for name in c.bound)) for c in case.configs),
    )
