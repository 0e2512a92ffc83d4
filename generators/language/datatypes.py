"""Algebraic data types and `match`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from generators.language.builder import Builder, Construct, fold_step
from generators.language.terms import BIND, WILDCARD, Pattern
from program.ir import Definition
from program.types import DataType, TupleType, Type

_MOST_CLAUSES = 3


@dataclass(frozen=True)
class _Form:
    """One way for a value of some type to be built: a tensor, a tuple, or one constructor with its fields."""

    type: Type
    tensor: int | None = None
    fields: tuple[_Form, ...] = ()
    constructor: tuple[Definition, str] | None = None


def _type_name(b: Builder) -> str:
    return f"T{b.type_variable().name[1:]}"


def _field_forms(b: Builder, x: int, depth: int) -> list[_Form]:
    """Every form of a new type."""
    if depth and b.choices.chance(0.3):
        return _tuple_forms(b, x, depth - 1) if b.choices.chance(0.5) else _data_forms(b, x, depth - 1)
    tensor = b.other() if b.choices.chance(0.4) else x
    return [_Form(b.type(tensor), tensor)]


def _tuple_forms(b: Builder, x: int, depth: int) -> list[_Form]:
    fields = [_field_forms(b, x, depth) for _ in range(2)]
    type_ = TupleType(tuple(forms[0].type for forms in fields))
    return [_Form(type_, fields=each) for each in itertools.product(*fields)]


def _data_forms(b: Builder, x: int, depth: int) -> list[_Form]:
    name, generic = _type_name(b), {b.type(x): b.type_variable()} if b.choices.chance(0.3) else {}
    arities = [b.choices.integer(1, 2), *(b.choices.integer(0, 2) for _ in range(b.choices.integer(0, 2)))]
    variants = {
        f"{name}{letter}": [_field_forms(b, x, depth) for _ in range(arity)]
        for letter, arity in zip("ABC", b.choices.shuffled(arities), strict=False)
    }
    constructors = tuple(
        (variant, tuple(generic.get(forms[0].type, forms[0].type) for forms in fields))
        for variant, fields in variants.items()
    )
    definition = Definition(name, tuple(variable.name for variable in generic.values()), constructors)
    b.editor.definitions.append(definition)
    return [
        _Form(DataType(name, tuple(generic)), fields=each, constructor=(definition, variant))
        for variant, fields in variants.items()
        for each in itertools.product(*fields)
    ]


def _value(b: Builder, form: _Form, indirectly: bool = False) -> int:
    if form.tensor is not None:
        return b.alike(form.tensor) if b.choices.chance(0.3) else form.tensor
    fields = [_value(b, field) for field in form.fields]
    if form.constructor is None:
        return b.pack(*fields)
    constructor = b.constructor(*form.constructor)
    if indirectly and not form.constructor[0].variables:
        make = b.var(b.type(constructor))
        return b.apply(b.function([make], b.apply(make, *fields)), constructor)
    return b.apply(constructor, *fields, result=form.type)


def _pattern(b: Builder, form: _Form, variables: list[int]) -> Pattern:
    if form.tensor is None:
        fields = tuple(_pattern(b, field, variables) for field in form.fields)
        return ("constructor", fields, form.constructor[1]) if form.constructor else ("tuple", fields)
    if b.choices.chance(0.2):
        return WILDCARD
    variables.append(b.local(form.tensor))
    return BIND


def _clause(b: Builder, x: int, form: _Form | None) -> int:
    variables: list[int] = []
    pattern = _pattern(b, form, variables) if form else WILDCARD
    body = b.step(b.conform(variables[0], x) if variables else x)
    for variable in variables[1:3]:
        body = b.merge(body, variable)
    return b.clause(pattern, variables, body)


def _match_on(b: Builder, x: int, forms: Sequence[_Form], indirectly: bool = False) -> int:
    values = [_value(b, form, indirectly) for form in b.choices.subset(forms, at_least=1)[:2]]
    value = b.either(x, *values) if len(values) > 1 else values[0]
    named = b.choices.shuffled(forms)[: _MOST_CLAUSES - b.choices.chance(0.3)]
    is_partial = len(named) < len(forms) and b.choices.chance(0.2)
    rest = [None] * (len(named) < len(forms) and not is_partial)
    clauses = [_clause(b.inner(), x, form) for form in (*named, *rest)]
    # The annotation settles the type arguments that a constructor's fields leave open.
    subject = b.var(forms[0].type)
    return b.let([(subject, value)], b.match(subject, clauses, is_partial))


def _match(b: Builder, x: int) -> int:
    return _match_on(b, x, _data_forms(b, x, depth=1))


def _tuple_match(b: Builder, x: int) -> int:
    return _match_on(b, x, _tuple_forms(b, x, depth=1))


def _constructor_as_value(b: Builder, x: int) -> int:
    return _match_on(b, x, _data_forms(b, x, depth=0), indirectly=True)


def _tree(b: Builder, x: int) -> int:
    """A recursive type, folded by a recursive function."""
    name = _type_name(b)
    tree, leaf, fork = DataType(name), f"{name}Leaf", f"{name}Fork"
    definition = Definition(name, (), ((leaf, (b.type(x),)), (fork, (tree, tree))))
    subject = b.var(tree)
    fold = b.declare(b.type(b.function([subject], x)))
    at_leaf, at_fork = b.apart(), b.apart()
    held, children = at_leaf.local(x), [b.var(tree), b.var(tree)]
    folded = [at_fork.assume(b.apply(fold, child), x) for child in children]
    clauses = [
        b.clause(("constructor", (BIND,), leaf), [held], at_leaf.step(held)),
        b.clause(("constructor", (BIND, BIND), fork), children, fold_step(at_fork, *folded)),
    ]
    b.define(b.function([subject], b.match(subject, b.choices.shuffled(clauses))), fold)
    tensors = [x, *(b.alike(x) for _ in range(b.choices.integer(0, 2)))]
    value, *others = (b.apply(b.constructor(definition, leaf), tensor) for tensor in tensors)
    for other in others:
        value = b.apply(b.constructor(definition, fork), *b.choices.shuffled([value, other]))
    return b.apply(fold, value)


CONSTRUCTS = [
    Construct(_match, ("PartialEvaluate", "ToANormalForm", "ToCPS"), weight=3),
    Construct(_tuple_match, ("PartialEvaluate",)),
    Construct(_constructor_as_value, ("EtaExpand",)),
    Construct(_tree, ("PartialEvaluate",)),
]
