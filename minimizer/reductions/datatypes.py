"""Shrinks algebraic data types and the patterns that match them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from minimizer.subject import Subject
from program.editing import Editor
from program.ir import Definition, Kind, subpatterns
from program.types import FunctionType

Pattern = tuple[Any, ...]  # here a "bind" also holds its variable
_WILDCARD = ("any",)


def plainer_patterns(subject: Subject) -> Iterator[Editor]:
    """`match (v) { A(p) => a, B(q) => b }` becomes `match (v) { _ => b }`, and `A(B(p), q)` `A(_, q)`."""
    nodes, users = subject.nodes, subject.program.users
    for index, node in enumerate(nodes):
        for clause in node.args[1:] if node.kind is Kind.MATCH else ():
            pattern = _pattern(subject, clause)
            for part in dict.fromkeys(subpatterns(pattern)):
                if not any(users[variable] for variable in _variables(part)):
                    editor = subject.edit()
                    _set_pattern(editor, clause, _mapped(pattern, partial(_blanked, part)))
                    if part == pattern:
                        editor.change(index, args=(node.args[0], clause))
                    yield editor


def drop_constructors(subject: Subject) -> Iterator[Editor]:
    """Those that nothing builds or matches."""
    used = {node.name for node in subject.nodes if node.kind is Kind.CONSTRUCTOR}
    used |= {
        _constructor(part) for clause in _clauses(subject) for part in subpatterns(_pattern(subject, clause))
    }
    for place, definition in _own_definitions(subject):
        for name, _ in definition.constructors:
            if name not in used and len(definition.constructors) > 1:
                editor = subject.edit()
                kept = tuple(each for each in definition.constructors if each[0] != name)
                editor.definitions[place] = replace(definition, constructors=kept)
                yield editor


def drop_constructor_fields(subject: Subject) -> Iterator[Editor]:
    """`A(a, b)` becomes `A(b)`, where it is declared, built and matched."""
    for place, definition in _own_definitions(subject):
        for name, fields in definition.constructors:
            for position in range(len(fields)):
                editor = subject.edit()
                kept = dict(definition.constructors) | {name: _without(fields, position)}
                editor.definitions[place] = replace(definition, constructors=tuple(kept.items()))
                if _drop_argument(subject, editor, name, position) and _drop_part(
                    subject, editor, name, position
                ):
                    yield editor


def _drop_argument(subject: Subject, editor: Editor, name: str, position: int) -> bool:
    """False where the constructor is passed around as a function."""
    for index, node in enumerate(subject.nodes):
        if node.kind is not Kind.CONSTRUCTOR or node.name != name:
            continue
        if isinstance(node.type, FunctionType):
            editor.change(index, type=replace(node.type, params=_without(node.type.params, position)))
        for user in subject.program.users[index]:
            if subject.nodes[user].kind is not Kind.APPLY or index in subject.nodes[user].args[1:]:
                return False
            editor.change(user, args=_without(subject.nodes[user].args, position + 1))
    return True


def _drop_part(subject: Subject, editor: Editor, name: str, position: int) -> bool:
    """False where a clause reads the field."""

    def shortened(part: Pattern) -> Pattern:
        return (part[0], _without(part[1], position), name) if _constructor(part) == name else part

    for clause in _clauses(subject):
        _set_pattern(editor, clause, _mapped(_pattern(subject, clause), shortened))
        unbound = set(subject.nodes[clause].binds).difference(editor.nodes[clause].binds)
        if any(subject.program.users[variable] for variable in unbound):
            return False
    return True


def _own_definitions(subject: Subject) -> list[tuple[int, Definition]]:
    return [(place, each) for place, each in enumerate(subject.program.definitions) if not each.in_prelude]


def _clauses(subject: Subject) -> list[int]:
    return [index for index, node in enumerate(subject.nodes) if node.kind is Kind.CLAUSE]


def _pattern(subject: Subject, clause: int) -> Pattern:
    variables = iter(subject.nodes[clause].binds)
    pattern = subject.nodes[clause].attrs["pattern"]
    return _mapped(pattern, lambda part: ("bind", (), next(variables)) if part[0] == "bind" else part)


def _set_pattern(editor: Editor, clause: int, pattern: Pattern) -> None:
    plain = _mapped(pattern, lambda part: part[:1] if part[0] == "bind" else part)
    editor.change(
        clause, args=(*_variables(pattern), editor.nodes[clause].args[-1]), attrs={"pattern": plain}
    )


def _mapped(pattern: Pattern, change: Callable[[Pattern], Pattern]) -> Pattern:
    """The outermost part changes first, and then its fields from left to right."""
    kind, *rest = change(pattern)
    return (kind, tuple(_mapped(field, change) for field in rest[0]), *rest[1:]) if rest else (kind,)


def _blanked(unwanted: Pattern, part: Pattern) -> Pattern:
    return _WILDCARD if part == unwanted else part


def _variables(pattern: Pattern) -> list[int]:
    return [part[2] for part in subpatterns(pattern) if part[0] == "bind"]


def _constructor(pattern: Pattern) -> str:
    return pattern[2] if pattern[0] == "constructor" else ""


def _without(items: tuple[Any, ...], position: int) -> tuple[Any, ...]:
    return items[:position] + items[position + 1 :]
