"""Delta debugging on the dataflow graph."""

from collections.abc import Iterator, Sequence

import networkx as nx

from minimizer.subject import Subject
from oracles.trigger import ANY_OPERATOR
from program.dialect import dialect_of
from program.editing import Editor
from program.ir import Kind, Node
from program.operators import is_first_field_only
from program.types import TensorType

_SMALL = 12  # calls; up to here, trying every pair is affordable


def chunks[T](items: Sequence[T], largest: int | None = None) -> Iterator[Sequence[T]]:
    """Runs of the items, halving in length down to single ones."""
    size = len(items) if largest is None else largest
    while size:
        yield from (items[start : start + size] for start in range(0, len(items), size))
        size = (size + 1) // 2 if size > 1 else 0


def _outputs(subject: Subject) -> list[int]:
    outputs, waiting = [], [subject.program.result]
    while waiting:
        index = waiting.pop()
        if subject.nodes[index].kind is Kind.TUPLE:
            waiting += reversed(subject.nodes[index].args)
        else:
            outputs.append(index)
    return outputs


def keep_outputs(subject: Subject) -> Iterator[Editor]:
    """`(a, b, c)` becomes `a`."""
    outputs = _outputs(subject)
    for kept in chunks(outputs) if len(outputs) > 1 else ():
        editor = subject.edit()
        editor.set_outputs(kept)
        yield editor


def keep_only(subject: Subject, kept: set[int]) -> Editor:
    """The other computed nodes give way to their values, and kept ones that lose all users are returned."""
    editor = subject.edit()
    dropped = set(subject.computed) - kept
    holds_work: list[bool] = []
    for index, node in enumerate(subject.nodes):
        holds_work.append(
            index not in dropped and (index in kept or any(holds_work[arg] for arg in node.args))
        )
    reached: set[int] = set()

    def reach(root: int) -> None:
        waiting = [root]
        while waiting:
            if (index := waiting.pop()) in reached:
                continue
            reached.add(index)
            if index in dropped:
                subject.cut(editor, index)
                continue
            node = subject.nodes[index]
            waiting += [subject.program.functions[node.name]] if node.kind is Kind.GLOBAL else node.args

    outputs = [index for index in _outputs(subject) if holds_work[index]]
    for root in (*outputs, *(editor.functions[name] for name in editor.spare_functions)):
        reach(root)
    for index in sorted(kept, reverse=True):
        if index not in reached and not subject.open_variables[index]:
            is_partial = is_first_field_only(subject.nodes[index].name)
            outputs.append(subject.program.users[index][0] if is_partial else index)
            reach(index)
    if not outputs:
        outputs.append(subject.program.result)
        reach(subject.program.result)
    editor.set_outputs(outputs)
    return editor


def keep_window(subject: Subject) -> Iterator[Editor]:
    """Keep only the first, last or middle half of the calls, or else the first or last three quarters."""
    computed = subject.computed
    count = len(computed)
    for start, end in ((0, 2), (2, 4), (1, 3), (0, 3), (1, 4)) if count > 1 else ():
        yield keep_only(subject, set(computed[start * count // 4 : end * count // 4]))


def drop_calls(subject: Subject) -> Iterator[Editor]:
    """`f(g(h(x)))` becomes `(h(x), f(y))`, where `y` is a new input with the value of `g(h(x))`."""
    computed = subject.computed
    for dropped in chunks(computed[::-1], max(1, len(computed) // 4)):
        # Mostly the calls that only fed the dropped ones can go too.
        editor = subject.edit()
        for index in dropped:
            subject.cut(editor, index)
        if subject.program.result not in dropped or len(computed) == 1:
            yield editor
        yield keep_only(subject, set(computed).difference(dropped))
    for index in computed if len(computed) <= 2 else ():  # a pass may only have folded it, as with `shape_of`
        editor = subject.edit()
        subject.cut(editor, index, constant=True)
        yield editor


def bypass_regions(subject: Subject) -> Iterator[Editor]:
    """`f(g(h(x)))` becomes `f(x)`: a call gives way to a dominator, or to an operand, of the same type."""
    graph = nx.DiGraph()
    graph.add_node(-1)
    for index, node in enumerate(subject.nodes):
        varying = [arg for arg in node.args if not subject.is_constant[arg]]
        # Parameters that are used once are mostly weights, which should not count as other ways in.
        flowing = [
            a for a in varying if subject.nodes[a].args or len(subject.program.users[a]) > 1
        ] or varying[:1]
        graph.add_edges_from((source, index) for source in flowing or [-1])
    dominator = nx.immediate_dominators(graph, -1)
    chain = [subject.program.result]
    while (above := dominator.get(chain[-1], -1)) != -1:
        chain.append(above)
    pairs = [(run[0], run[-1]) for run in chunks(chain) if len(run) > 2]
    for index in reversed(subject.computed):
        pairs += [
            (index, earlier) for earlier in dict.fromkeys((dominator[index], *subject.nodes[index].args))
        ]
    for index, earlier in pairs:
        if earlier != -1 and subject.nodes[earlier].type == subject.nodes[index].type:
            editor = subject.edit()
            editor.redirect(index, earlier)
            yield editor


def plainer_operators(subject: Subject) -> Iterator[Editor]:
    """`tanh(x)` becomes `copy(x)`, so that an operator that stays is one that matters."""
    plain = dialect_of(subject.program).plain_operators
    for index in subject.program.calls if len(subject.program.calls) <= _SMALL else ():
        node = subject.nodes[index]
        if not isinstance(node.type, TensorType):
            continue
        operands = [arg for arg in node.args if isinstance(subject.nodes[arg].type, TensorType)]
        dtypes = {arg: getattr(subject.nodes[arg].type, "dtype", "") for arg in operands}
        alike = [arg for arg in operands if dtypes[arg] == node.type.dtype]
        first = alike or operands
        calls = [
            Node(Kind.CALL, (arg,), name, type=node.type)
            for name in (ANY_OPERATOR, plain["negative"])
            for arg in first[:1]
        ]
        calls += [Node(Kind.CALL, tuple(first[:2]), plain["add"], type=node.type)] * (len(first) > 1)
        attrs = {"dtype": node.type.dtype}
        calls += [Node(Kind.CALL, (a,), plain["cast"], attrs, node.type) for a in operands if a not in alike]
        for call in calls:
            editor = subject.edit()
            editor.nodes[index] = call
            yield editor


def share_operands(subject: Subject) -> Iterator[Editor]:
    """`f(g(x), h(y))` becomes `f(g(x), g(x))`, for faults that need a call there, but no particular one."""
    computed = subject.computed if len(subject.computed) <= _SMALL else []
    for index in computed:
        for other in computed:
            if other != index and subject.nodes[other].type == subject.nodes[index].type:
                editor = subject.edit()
                editor.redirect(index, other)
                yield editor
