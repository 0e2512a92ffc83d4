"""Draws whole cases: picks what a case is for, and a program and configs that suit it."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from generators.aim import Aim
from generators.configs import (
    HOST,
    draw_executor,
    on_device,
    on_device_like,
    with_passes,
    with_plain_config,
    with_settings,
)
from generators.devices import draw_device
from generators.mutation import mutate
from generators.programs import draw_program, draw_sweep
from generators.schedules import draw_kernel, draw_schedule
from generators.sequences import vocabulary_for, weight_of
from generators.spoiling import draw_flawed
from program.case import Case, Config
from program.choices import Choices
from program.gradients import FIRST_ORDER, HIGHER_ORDER
from program.operators.spec import Undefined, require
from program.passes import passes
from program.schedules import TE, sources_for
from program.targets import LLVM, kind_of
from program.types import TensorType

MUTANT = "mutant"
_TRIES = 20
_GRADIENT_CALLS = 4
_DEVICE_CALLS = 5
_READ_CALLS = 36  # for a pass that only reads each call
_SWEEPS, _FEWEST_SWEEPS = 100, 80


def numbered_case(seed: int, number: int, aim: Aim) -> Case:
    """The same three arguments give the same case, in any process."""
    return draw_case(Choices.seeded(seed, number), aim)


def draw_case(choices: Choices, aim: Aim) -> Case:
    """Raises `Undefined` if the aim leaves nothing to draw."""
    steering = aim.vocabulary.steering
    kinds = {kind: steering.emphasized(kind.__name__, weight) for kind, weight in _kinds(aim).items()}
    if _for_operators in kinds:  # sweeps are there for silent faults, which need no new code
        kinds[_for_operators] = max(kinds[_for_operators], steering.emphasized("", _FEWEST_SWEEPS))
    for _ in range(_TRIES):
        with contextlib.suppress(Undefined):
            kind = choices.weighted(kinds)
            case = kind(choices, aim)
            steering.drawn.add(kind.__name__)
            return replace(case, preamble=aim.preamble, requires=aim.requires)
    raise Undefined("no program fits these operators, dtypes, passes and executors")


def _kinds(aim: Aim) -> dict[Callable[[Choices, Aim], Case], int]:
    """With their weights. A case for passes costs an eighth of one that is built."""
    targets = sum(device.weight for device in aim.devices)
    elsewhere = {
        _for_schedules: max(30, targets * 2 // 3) * ("schedules" in aim.features),
        _for_targets: targets,
    }
    if aim.only_devices:
        return {**elsewhere}
    if aim.only_passes:
        return {_for_passes: 1}
    return {
        _for_executors: 25,
        _for_passes: 270 * bool(aim.passes),
        _for_gradients: 3 * bool(aim.differentiable),
        _for_refusal: 2 * ("ill-typed" in aim.features),
        _for_operators: _SWEEPS,
        **elsewhere,
    }


def draw_mutant(choices: Choices, aim: Aim, parent: Case, donor: Case) -> Case:
    """Most of those whose parent had passes get one of them. Raises `Undefined`."""
    case = mutate(choices, parent, donor, aim.vocabulary)
    case = replace(case, preamble=aim.preamble, requires=aim.requires)
    aim.vocabulary.steering.drawn.add(MUTANT)
    was_elsewhere = parent.config.schedule or parent.config.target not in aim.targets
    if aim.only_devices or (was_elsewhere and not aim.only_passes and choices.chance(0.8)):
        return on_device_like(choices, case, parent.config, aim)
    inherited = [step.name for step in parent.config.steps if step.name in aim.passes]
    if inherited and choices.chance(0.7):
        return with_passes(choices, case, choices.pick(inherited), aim)
    if aim.only_passes or (aim.passes and choices.chance(0.2)):
        return with_passes(choices, case, choices.pick(aim.passes), aim)
    return with_plain_config(choices, case, aim)


def _for_executors(choices: Choices, aim: Aim) -> Case:
    return with_plain_config(choices, draw_program(choices, aim.vocabulary), aim)


def _for_operators(choices: Choices, aim: Aim) -> Case:
    case = draw_sweep(choices, aim.vocabulary)
    level = choices.pick(aim.opt_levels)
    if (seen := aim.vocabulary.steering.seen) is not None:
        tried = {each: [f"{name} at {each}" for name in case.program.operators] for each in aim.opt_levels}
        level = max(
            choices.shuffled(aim.opt_levels), key=lambda each: aim.vocabulary.steering.novelty(tried[each])
        )
        seen.update(tried[level])
    return with_plain_config(choices, case, replace(aim, opt_levels=(level,)))


def _for_schedules(choices: Choices, aim: Aim) -> Case:
    on_host = not aim.only_devices and not (aim.devices and choices.chance(0.45))
    steering = aim.vocabulary.steering
    device = HOST if on_host else draw_device(choices, aim.devices, steering)
    sources = sources_for(device.target)
    source = choices.weighted(
        {name: steering.at(device.target).weight(name, 1 + (name == TE)) for name in sources}
    )
    vocabulary = replace(aim.vocabulary, steering=steering.at(source))
    case = draw_kernel(choices, vocabulary, templated=source == "AutoTVM")
    schedule = draw_schedule(choices, device.target, source, case.program)
    return on_device(choices, case, device, schedule, aim)


def _for_targets(choices: Choices, aim: Aim) -> Case:
    device = draw_device(choices, aim.devices, aim.vocabulary.steering)
    vocabulary = replace(aim.vocabulary, max_calls=_DEVICE_CALLS, graph_only=True, constructs=())
    # What `llvm` has seen says nothing about another target.
    vocabulary = replace(vocabulary, steering=replace(vocabulary.steering.at(device.target), seen=None))
    # Processors differ mostly in their layers. A GPU has code of its own for every kind of operator.
    if choices.chance(0.7 if kind_of(device.target) == LLVM else 0.3):
        case = draw_kernel(choices, vocabulary, templated=choices.chance(0.7))
    else:
        case = choices.pick((draw_sweep, draw_program))(choices, vocabulary)
    return on_device(choices, case, device, None, aim)


def _for_passes(choices: Choices, aim: Aim) -> Case:
    steering = aim.vocabulary.steering
    name = choices.weighted(
        {name: steering.at(name).weight(name, weight_of(name, aim.vocabulary.dialect)) for name in aim.passes}
    )
    # It is what lies between the calls that passes care about, so one draw of each call is enough.
    vocabulary = replace(aim.vocabulary, steering=replace(steering.at(name), seen=None))
    for _ in range(_TRIES // 4):
        with contextlib.suppress(Undefined):
            if passes(aim.vocabulary.dialect)[name].reads_attributes and choices.chance(0.7):
                case = draw_sweep(choices, replace(vocabulary, max_calls=_READ_CALLS), _READ_CALLS)
            else:
                case = draw_program(choices, vocabulary_for(name, vocabulary))
            return with_passes(choices, case, name, aim)
    raise Undefined(f"no program suits {name}")


def _for_gradients(choices: Choices, aim: Aim) -> Case:
    vocabulary = replace(
        aim.vocabulary,
        operators=tuple(name for name in aim.vocabulary.operators if name in aim.differentiable),
        dtypes=tuple(dtype for dtype in aim.vocabulary.dtypes if dtype in ("float32", "float64")),
        max_calls=_GRADIENT_CALLS,
        graph_only=True,
        constructs=(),  # the first order is documented to take plain dataflow
    )
    case = draw_program(choices, vocabulary)
    require(
        set(case.program.operators) <= set(aim.differentiable) and bool(case.inputs), "it has no gradient"
    )
    # The higher order makes references, which only the debug executor takes.
    gives_tensor = isinstance(case.program.nodes[case.program.result].type, TensorType)
    if "debug" in aim.executors and gives_tensor and choices.chance(0.5):
        config = Config("debug", steps=(HIGHER_ORDER,))
    else:
        config = Config(draw_executor(choices, list(aim.executors)), steps=(FIRST_ORDER,))
    return replace(case, configs=(replace(with_settings(choices, case, config, aim), bound=()),))


def _for_refusal(choices: Choices, aim: Aim) -> Case:
    executor = draw_executor(choices, [name for name in aim.executors if name in ("graph", "vm")])
    config = Config(executor, max(aim.opt_levels), runs=False, ill_typed=True)
    return replace(draw_flawed(choices, aim.vocabulary), configs=(config,))
