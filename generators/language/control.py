"""`let`, `if` and bounded recursion."""

from generators.language.builder import Builder, Construct
from program.prelude import COUNT
from program.types import FunctionType

_NORMAL_FORMS = ("ToANormalForm", "ToBasicBlockNormalForm", "ToGraphNormalForm", "ToCPS")


def _let(b: Builder, x: int) -> int:
    bindings = []
    for _ in range(b.choices.integer(1, 3)):
        value = x if b.choices.chance(0.15) else b.grow(x)
        if b.choices.chance(0.25):
            value = b.tuple_of(*b.choices.shuffled([value, b.other()]))
        bindings.append((variable := b.local(value), value))
        x = b.choices.pick(b.fields(variable))
    return b.let(bindings, x if b.choices.chance(0.15) else b.grow(x))


def _unused_let(b: Builder, x: int) -> int:
    value = b.inner().grow(x)
    return b.let([(b.var(b.type(value), b.choices.chance(0.5)), value)], b.grow(x))


def _branch(b: Builder, x: int) -> int:
    carried = [x, b.other()] if b.choices.chance(0.2) else [x]

    def arm(inner: Builder, is_idle: bool) -> int:
        fields = [each if is_idle else inner.step(each) for each in carried]
        return inner.tuple_of(*fields) if len(fields) > 1 else fields[0]

    arms = [arm(b.inner(), False), arm(b.inner(), b.choices.chance(0.25))]
    return b.either(b.other(), *b.choices.shuffled(arms))


def _loop_function(b: Builder, callee: int, steps: int, x: int, is_tail: bool) -> int:
    """`fn(n, x) if n > 0 then callee(n - 1, step(x)) else x`, with more work after a call that is no tail."""
    left, state = b.variable(steps), b.variable(x)
    going = b.inner()
    fewer = going.call("subtract", left, going.constant(1))
    result = going.apply(callee, fewer, going.step(state))
    if not is_tail:
        result = going.merge(going.assume(result, state), state)
    if b.choices.chance(0.5):
        return b.function([left, state], b.if_(b.call("greater", left, b.constant(0)), result, state))
    return b.function([left, state], b.if_(b.call("less", left, b.constant(1)), state, result))


def _loop_type(b: Builder, x: int) -> FunctionType:
    return FunctionType((COUNT, b.type(x)), b.type(x))


def _global_loop(b: Builder, x: int, length: int = 1) -> int:
    steps = b.count(0, 4)
    names = [b.declare(_loop_type(b, x)) for _ in range(length)]
    for name, following in zip(names, [*names[1:], names[0]], strict=True):
        b.define(_loop_function(b.apart(), following, steps, x, b.choices.chance(0.5)), name)
    return b.apply(names[0], steps, x)


def _mutual_recursion(b: Builder, x: int) -> int:
    return _global_loop(b, x, length=2)


def _local_loop(b: Builder, x: int) -> int:
    steps, name = b.count(0, 4), b.var(_loop_type(b, x))
    function = _loop_function(b.inner(), name, steps, x, b.choices.chance(0.6))
    return b.let([(name, function)], b.apply(name, steps, x))


CONSTRUCTS = [
    Construct(_let, ("PartialEvaluate", "DeadCodeElimination", *_NORMAL_FORMS), weight=4, dataflow=True),
    Construct(_unused_let, ("DeadCodeElimination", "ToGraphNormalForm"), weight=2, dataflow=True),
    Construct(_branch, ("PartialEvaluate", *_NORMAL_FORMS), weight=5),
    Construct(_global_loop, ("PartialEvaluate", "ToCPS"), weight=2),
    Construct(_mutual_recursion, ("PartialEvaluate",)),
    Construct(_local_loop, ("LambdaLift", "PartialEvaluate"), weight=3),
]
