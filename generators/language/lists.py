"""The lists and the combinators of TVM's prelude."""

from collections.abc import Sequence

from generators.language.builder import Builder, Construct, fold_step
from generators.language.terms import BIND, WILDCARD
from program.prelude import COUNT, LIST, list_of

_EDITS = ("map", "rev", "concat", "filter", "tl", "update", "zip", "map_accumr")
_ENDINGS = ("foldl", "foldr", "foldr1", "nth", "hd", "length", "sum", "match")


def _literal(b: Builder, elements: Sequence[int]) -> int:
    linked = b.apply(b.constructor(LIST, "Nil"), result=list_of(b.type(elements[0])))
    for element in reversed(elements):
        linked = b.apply(b.constructor(LIST, "Cons"), element, linked)
    return linked


def _draw_list(b: Builder, x: int) -> int:
    return _literal(b, b.choices.shuffled([x, *(b.alike(x) for _ in range(b.choices.integer(1, 2)))]))


def _edited(b: Builder, xs: int, x: int) -> int:
    """A list made from `xs`. The elements of both are like `x`."""
    match name := b.choices.pick(_EDITS):
        case "map":
            return b.prelude(name, b.function_value(Builder.step, x), xs)
        case "concat":
            return b.prelude(name, *b.choices.shuffled([xs, _draw_list(b, x)]))
        case "filter":
            return b.prelude(name, b.function_value(Builder.test, x), xs)
        case "update":
            return b.prelude(name, xs, b.count(0, 1), b.alike(x))
        case "zip":
            y = b.other()
            function = b.function_value(
                lambda inner, pair: fold_step(inner, *inner.fields(pair)), b.tuple_of(x, y)
            )
            return b.prelude("map", function, b.prelude(name, xs, _draw_list(b, y)))
        case "map_accumr":
            function = b.function_value(lambda inner, old, new: b.pack(fold_step(inner, old, new), old), x, x)
            return b.item(b.prelude(name, function, x, xs), 1)
    return b.prelude(name, xs)


def _ending(b: Builder, xs: int, x: int, element: int) -> int:
    """A tensor from a list of tensors like `element`, which is only a sample."""
    match name := b.choices.pick(_ENDINGS):
        case "foldl":
            return b.prelude(name, b.function_value(fold_step, x, element), x, xs)
        case "foldr":
            function = b.function_value(lambda inner, new, old: fold_step(inner, old, new), element, x)
            return b.prelude(name, function, x, xs)
        case "foldr1":
            return b.prelude(name, b.function_value(fold_step, element, element), xs)
        case "nth":
            return b.prelude(name, xs, b.count(0, 2))
        case "length":
            return b.pack(b.prelude(name, xs), b.prelude("hd", xs))
        case "sum":
            count = b.function_value(
                lambda inner, new: inner.call("cast", inner.test(new), dtype=COUNT.dtype), element
            )
            return b.prelude(name, b.prelude("map", count, xs))
        case "match":
            inner = b.inner()
            first, second = inner.local(element), inner.local(element)
            pattern = ("constructor", (BIND, ("constructor", (BIND, WILDCARD), "Cons")), "Cons")
            body = inner.merge(fold_step(inner, x, first), second)
            return b.match(xs, [b.clause(pattern, [first, second], body), b.clause(WILDCARD, [], x)])
    return b.prelude(name, xs)


def _list(b: Builder, x: int) -> int:
    xs = _draw_list(b, x)
    for _ in range(b.choices.integer(0, 2)):
        xs = _edited(b, xs, x)
    if b.choices.chance(0.7):
        return _ending(b, xs, x, x)
    function = b.function_value(Builder.grow, x)
    return _ending(b, b.prelude("map", function, xs), x, b.sample_result(function))


def _combinator(b: Builder, x: int) -> int:
    match name := b.choices.pick(("id", "compose", "flip", "iterate")):
        case "compose":
            first = b.function_value(Builder.grow, x)
            return b.apply(b.prelude(name, b.function_value(Builder.grow, b.sample_result(first)), first), x)
        case "flip":
            y = b.other()
            return b.apply(b.prelude(name, b.function_value(fold_step, x, y)), y, x)
        case "iterate":
            return b.apply(b.prelude(name, b.function_value(Builder.step, x), b.count(0, 3)), x)
    return b.prelude(name, b.grow(x))


CONSTRUCTS = [
    Construct(_list, ("EtaExpand", "RemoveUnusedFunctions", "Defunctionalization"), weight=4),
    Construct(_combinator, ("RemoveUnusedFunctions", "LambdaLift")),
]
