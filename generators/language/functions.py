"""Global functions, closures, and functions that take or give functions."""

from generators.language.builder import Builder, Construct, fold_step
from program.estimate import Estimate
from program.operators.spec import require
from program.prelude import FLAG
from program.types import FunctionType, Type


def _draw_global(b: Builder, arguments: list[int], inline: bool = False) -> int:
    """A call of a new global function. The inputs that its body asks for become further parameters."""
    body = b.apart(takes_inputs=b.scope.takes_inputs)
    params = [body.variable(argument) for argument in arguments]
    result, *others = (tensor for param in params for tensor in body.fields(param))
    result = body.grow(result)
    for tensor in others:
        result = body.merge(result, tensor) if b.choices.chance(0.7) else result
    if b.choices.chance(0.2):
        result = body.tuple_of(result, body.other())
    function = b.function([*params, *body.scope.params], result)
    b.editor.change(function, attrs={"Inline": 1} if inline else {})
    passed = [_pass_through(b, param) for param in body.scope.params]
    return b.apply(b.define(function), *arguments, *passed)


def _pass_through(b: Builder, param: int) -> int:
    """Give the caller an input of its own for a parameter of the callee."""
    require(b.scope.takes_inputs, "the caller's own parameters are fixed")
    return b.scope.add_param(Estimate(b.scope.values[param].array), b.type(param))


def _argument_for(b: Builder, param: int) -> int:
    shape = b.scope.values[param].array.shape
    alike = (index for index in b.scope.pool if b.type(index) == b.type(param))
    fitting = [index for index in alike if b.scope.values[index].array.shape == shape]
    return b.scope.recent(fitting) if fitting else _pass_through(b, param)


def _global_function(b: Builder, x: int, inline: bool = False) -> int:
    if not b.stock.reusable or b.choices.chance(0.6):
        call = _draw_global(b, [x, b.other()][: b.choices.integer(1, 2)], inline)
        b.stock.reusable.append(b.editor.nodes[call].args[0])
        if b.choices.chance(0.7):
            return call
        b.settle(call)
    name = b.stock.reusable[-1]
    return b.apply(name, *(_argument_for(b, param) for param in b.definition_of(name).binds))


def _inline_function(b: Builder, x: int) -> int:
    return _global_function(b, x, inline=True)


def _many_parameters(b: Builder, x: int) -> int:
    others = (b.alike(x) if b.choices.chance(0.4) else b.other() for _ in range(b.choices.integer(4, 9)))
    return _draw_global(b, [x, *others])


def _tuple_parameter(b: Builder, x: int) -> int:
    fields = b.tuple_of(x, b.other())
    return _draw_global(b, [b.tuple_of(fields, b.alike(x)) if b.choices.chance(0.3) else fields])


def _unused_function(b: Builder, x: int) -> int:
    name = b.define(b.apart().abstract(Builder.grow, [x]))
    b.editor.spare_functions.append(b.editor.nodes[name].name)
    return b.grow(x)


def _capturing(b: Builder, x: int) -> int:
    """A closure from the type of `x` to the same, which uses a value from around it."""
    captured = b.other()
    return b.closure(lambda inner, param: fold_step(inner, param, captured), x)


def _closure(b: Builder, x: int) -> int:
    function = _capturing(b, x)
    if b.choices.chance(0.25):
        return b.apply(function, x)
    name = b.var(b.type(function), b.choices.chance(0.5))
    once = b.apply(name, x)
    body = b.choices.pick(
        (lambda: once, lambda: b.apply(name, once), lambda: b.pack(once, b.apply(name, b.alike(x))))
    )
    return b.let([(name, function)], body())


def _maybe_stored(b: Builder, function: int, beside: int) -> int:
    """The function, which may first travel through a tuple."""
    return b.item(b.pack(function, beside), 0) if b.choices.chance(0.4) else function


def _returned_closure(b: Builder, x: int) -> int:
    """`make(y)(x)`, where the closure outlives the call that made it."""
    kept = b.other()

    def make(outer: Builder, captured: int) -> int:
        return outer.closure(lambda inner, param: fold_step(inner, param, captured), x)

    return b.apply(b.apply(_maybe_stored(b, b.function_value(make, kept), x), kept), x)


def _chosen_function(b: Builder, x: int) -> int:
    """`(if c then f else g)(x)`"""
    functions = [b.function_value(Builder.step, x) for _ in range(2)]
    for function in functions:
        b.settle(b.apply(function, x))
    return b.apply(_maybe_stored(b, b.either(x, *functions), x), x)


def _twice(b: Builder, type_: Type) -> tuple[list[int], int]:
    function, value = b.var(FunctionType((type_,), type_)), b.var(type_)
    return [function, value], b.apply(function, b.apply(function, value))


def _higher_order(b: Builder, x: int) -> int:
    twice = b.function(*_twice(b, b.type(x)))
    argument = _capturing(b, x) if b.choices.chance(0.4) else b.function_value(Builder.step, x)
    return b.apply(b.define(twice) if b.choices.chance(0.7) else twice, argument, x)


def _global_as_value(b: Builder, x: int) -> int:
    name = b.define(b.apart().abstract(Builder.grow, [x]))
    alias = b.var(b.type(name))
    if b.choices.chance(0.5):
        return b.let([(alias, name)], b.apply(alias, x))
    value = b.var(b.type(x))
    return b.apply(b.define(b.function([alias, value], b.apply(alias, value))), name, x)


def _polymorphic(b: Builder, x: int) -> int:
    """One generic function, used at the types of two tensors."""
    generic, values = b.type_variable(), [x, b.other()]
    match b.choices.pick(("duplicate", "swap", "choose", "twice")):
        case "duplicate":
            param = b.var(generic)
            function = b.function([param], b.pack(param, param), [generic])
            calls = [[b.grow(value)] for value in values]
        case "swap":
            second = b.type_variable()
            params = [b.var(generic), b.var(second)]
            function = b.function(params, b.pack(*params[::-1]), [generic, second])
            calls = [values, [b.grow(x), x]]
        case "choose":
            params = [b.var(FLAG), b.var(generic), b.var(generic)]
            function = b.function(params, b.if_(*params), [generic])
            calls = [[b.condition(value), value, b.step(value)] for value in values]
        case _:
            function = b.function(*_twice(b, generic), [generic])
            calls = [[b.function_value(Builder.step, value), value] for value in values]
    name = b.define(function)
    results = [b.apply(name, *arguments) for arguments in calls[: b.choices.integer(1, 2)]]
    return b.pack(*results) if len(results) > 1 else results[0]


_CLOSURES = ("LambdaLift", "PartialEvaluate", "ToCPS", "PlanDevices")
CONSTRUCTS = [
    Construct(_global_function, ("PartialEvaluate", "ToCPS"), weight=5),
    Construct(_inline_function, ("Inline",), weight=2),
    Construct(_many_parameters, ()),
    Construct(_tuple_parameter, ()),
    Construct(_unused_function, ("RemoveUnusedFunctions",)),
    Construct(_closure, _CLOSURES, weight=3),
    Construct(_returned_closure, _CLOSURES, weight=3),
    Construct(_chosen_function, ("EtaExpand", *_CLOSURES)),
    Construct(_higher_order, ("Defunctionalization", *_CLOSURES), weight=2),
    Construct(_global_as_value, ("EtaExpand", "Defunctionalization")),
    Construct(_polymorphic, ("Defunctionalization", "PartialEvaluate"), weight=3),
]
