"""The constructs that Relax has too, each with the passes of Relax's that it is meant to set off."""

from dataclasses import replace

from generators.language import control, functions
from generators.language.builder import Builder, Construct

_TIDYING = ("CanonicalizeBindings", "DeadCodeElimination", "TopologicalSort")
_CALLS = ("InlinePrivateFunctions", "DataflowUseInplaceCalls")
_BORROWED = {
    "let": _TIDYING,
    "unused_let": _TIDYING,
    "branch": ("ConvertToDataflow", "CanonicalizeBindings"),
    "global_loop": (),
    "mutual_recursion": (),
    "local_loop": ("LambdaLift",),
    "global_function": _CALLS,
    "many_parameters": ("RemoveUnusedParameters",),
    "tuple_parameter": ("ExpandTupleArguments", *_CALLS),
    "unused_function": ("DeadCodeElimination",),
    "closure": ("LambdaLift",),
    "returned_closure": ("LambdaLift",),
    "chosen_function": ("LambdaLift",),
    "higher_order": ("LambdaLift",),
    "global_as_value": ("InlinePrivateFunctions",),
}


def _partly_used_results(b: Builder, x: int) -> int:
    """A global function gives a tuple, of which the caller reads one field."""

    def several(inner: Builder, param: int) -> int:
        return inner.tuple_of(*(inner.grow(param) for _ in range(b.choices.integer(2, 3))))

    results = b.apply(b.define(b.apart().abstract(several, [x])), x)
    return b.item(results, b.choices.integer(0, len(b.type(results).fields) - 1))


def _nested_tuples(b: Builder, x: int) -> int:
    """`((x, y), z)[0][1]`, which only moves values."""
    inner = b.pack(*b.choices.shuffled([b.grow(x), b.other()]))
    place = b.choices.integer(0, 1)
    outer = b.pack(*[b.other(), inner][:: 1 if place else -1])
    return b.item(b.item(outer, place), b.choices.integer(0, 1))


RELAX_CONSTRUCTS = [
    *(
        replace(each, passes=_BORROWED[each.name])
        for each in (*control.CONSTRUCTS, *functions.CONSTRUCTS)
        if each.name in _BORROWED
    ),
    Construct(_partly_used_results, ("RemoveUnusedOutputs", "InlinePrivateFunctions"), weight=2),
    Construct(
        _nested_tuples, ("CanonicalizeBindings", "FuseOps", "FuseTIR", "DataflowUseInplaceCalls"), weight=3
    ),
]
