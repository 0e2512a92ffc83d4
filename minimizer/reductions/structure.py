"""Takes apart functions, bindings, branches and tuples."""

from collections.abc import Iterator
from dataclasses import replace

from minimizer.reductions.graph import chunks
from minimizer.subject import Subject
from program.case import Case
from program.editing import Editor
from program.ir import Kind
from program.types import is_data

_LEAVES = (Kind.VAR, Kind.CONST, Kind.GLOBAL, Kind.PRELUDE, Kind.CONSTRUCTOR)
_EFFECTS = (Kind.REF_NEW, Kind.REF_READ, Kind.REF_WRITE, Kind.APPLY)
_DATAFLOW = (Kind.VAR, Kind.CONST, Kind.CALL, Kind.TUPLE, Kind.ITEM)
_MANY_CALLS = 40  # past this, a sweep over every call is left until larger cuts have been made


def drop_unused(subject: Subject) -> Iterator[Editor | Case]:
    """Drop functions that nothing calls, parameters that nothing reads, and the preamble."""
    spare = subject.edit()
    for field in ("spare_functions", "spare_params"):
        for dropped in map(set, chunks(getattr(spare, field))):
            editor = subject.edit()
            setattr(editor, field, [each for each in getattr(spare, field) if each not in dropped])
            yield editor
    yield replace(subject.case, preamble="", requires=())


def promote(subject: Subject) -> Iterator[Editor]:
    """The body of another function, or of a `let` or a branch, becomes the body of `main`."""
    inner = [
        index for index, node in enumerate(subject.nodes[:-1]) if node.kind not in (*_DATAFLOW, *_LEAVES)
    ]
    bodies = [
        body for index in inner for body in subject.nodes[index].args[len(subject.nodes[index].binds) :]
    ]
    for body in dict.fromkeys((*inner, *bodies)):
        variables = subject.open_variables[body]
        if subject.nodes[body].kind in (*_LEAVES, Kind.CLAUSE, Kind.FUNCTION):
            continue
        if all(is_data(subject.nodes[variable].type) for variable in variables):
            editor = subject.edit()
            editor.result, editor.spare_functions = body, []
            for variable in sorted(variables):
                editor.inputs[variable] = subject.value(variable)
                editor.change(variable, attrs={})
            yield editor


def inline(subject: Subject) -> Iterator[Editor]:
    """`let v = a; f(v)` becomes `f(a)`, as does `(fn(v) f(v))(a)`; `(a, b).0` becomes `a`."""
    nodes, ordered = subject.nodes, _ordered(subject)
    replacements: list[list[tuple[int, int]]] = []
    for index, node in enumerate(nodes):
        if node.kind is Kind.LET and node.args[1] not in ordered:
            replacements.append([(node.args[0], node.args[1]), (index, node.args[2])])
        elif node.kind is Kind.ITEM and node.attrs["index"] < len(fields := nodes[node.args[0]].args):
            replacements += [[(index, fields[node.attrs["index"]])]] * (
                nodes[node.args[0]].kind is Kind.TUPLE
            )
        elif node.kind is Kind.APPLY and len(subject.program.users[node.args[0]]) == 1:
            callee = nodes[node.args[0]]
            callee = nodes[subject.program.functions[callee.name]] if callee.kind is Kind.GLOBAL else callee
            if callee.kind is Kind.FUNCTION:
                replacements.append(
                    [*zip(callee.binds, node.args[1:], strict=False), (index, callee.args[-1])]
                )
    for chunk in chunks(replacements):
        editor = subject.edit()
        for old, new in (pair for pairs in chunk for pair in pairs):
            editor.redirect(old, new)
        yield editor


def _ordered(subject: Subject) -> set[int]:
    """The nodes that may have effects. Only their `let`s say in which order those happen."""
    found: set[int] = set()
    if any(node.kind is Kind.REF_WRITE for node in subject.nodes):
        for index, node in enumerate(subject.nodes):
            if node.kind in _EFFECTS or (node.kind is not Kind.FUNCTION and found.intersection(node.args)):
                found.add(index)
    return found


def replace_by_part(subject: Subject) -> Iterator[Editor]:
    """`if c then a else b` becomes `a`, and `sum(x)` becomes `x`, whatever that does to the types."""
    for index in reversed(range(len(subject.nodes) - 1)):
        node = subject.nodes[index]
        if node.kind in (Kind.FUNCTION, Kind.CLAUSE) or (
            node.kind is Kind.CALL and len(subject.program.calls) > _MANY_CALLS
        ):
            continue
        parts = [
            subject.nodes[arg].args[-1] if subject.nodes[arg].kind is Kind.CLAUSE else arg
            for arg in node.args
        ]
        fields = [
            field
            for part in parts
            if subject.nodes[part].kind is Kind.TUPLE
            for field in subject.nodes[part].args
        ]
        for part in dict.fromkeys((*parts[len(node.binds) :], *fields)):
            editor = subject.edit()
            editor.redirect(index, part)
            yield editor
        if node.kind not in (*_LEAVES, Kind.TUPLE) and index not in subject.computed and is_data(node.type):
            editor = subject.edit()
            subject.cut(editor, index)
            yield editor


def drop_fields(subject: Subject) -> Iterator[Editor]:
    """`(a, b, c)` becomes `(a, c)`, `f(a, b)` drops an unused `b`, and a match loses a clause."""
    nodes, users = subject.nodes, subject.program.users
    for index, node in enumerate(nodes[:-1]):
        if node.kind not in (Kind.TUPLE, Kind.MATCH, Kind.FUNCTION) or len(node.args) < 2:
            continue
        for position, arg in enumerate(node.binds if node.kind is Kind.FUNCTION else node.args):
            if (node.kind is Kind.FUNCTION and users[arg]) or (node.kind is Kind.MATCH and position == 0):
                continue
            editor = subject.edit()
            editor.change(index, args=node.args[:position] + node.args[position + 1 :])
            for user in _uses(subject, index):
                args, attrs = nodes[user].args, nodes[user].attrs
                if nodes[user].kind is Kind.ITEM and attrs["index"] > position:
                    editor.change(user, attrs={"index": attrs["index"] - 1})
                elif nodes[user].kind is Kind.APPLY and node.kind is Kind.FUNCTION:
                    editor.change(user, args=args[: position + 1] + args[position + 2 :])
            yield editor


def _uses(subject: Subject, index: int) -> list[int]:
    """The node's users, and those of the name that a global function goes by."""
    functions = subject.program.functions
    names = [
        i
        for i, node in enumerate(subject.nodes)
        if node.kind is Kind.GLOBAL and functions[node.name] == index
    ]
    return [user for each in (index, *names) for user in subject.program.users[each]]
