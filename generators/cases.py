"""Draws whole cases: a program, its inputs and the configs to try it under."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from generators.build_options import draw_build_options
from generators.devices import device_configs, draw_device
from generators.mutation import mutate
from generators.programs import Vocabulary, draw_program, draw_sweep
from generators.schedules import draw_kernel, draw_schedule
from generators.sequences import draw_steps, vocabulary_for, weight_of
from generators.spoiling import draw_flawed
from generators.steering import Steering
from program.case import EXECUTORS, OPT_LEVELS, Case, Config, Schedule
from program.choices import Choices
from program.dialect import DIALECTS
from program.gradients import FIRST_ORDER, HIGHER_ORDER
from program.ir import RELAY
from program.operators.spec import Undefined, require
from program.passes import is_legal, missing_lowering, passes, runnable
from program.schedules import TE, sources_for
from program.targets import LLVM, Device, kind_of
from program.types import TensorType, tensors

FEATURES = DIALECTS[RELAY].features
MUTANT = "mutant"
_TRIES = 20
# The debug executor runs almost no passes, and level 3 adds the most.
_EXECUTOR_WEIGHTS = {"graph": 8, "vm": 7, "debug": 2, "aot": 2, "bytecode": 4, "compiled": 2, "fused": 6}
_LEVEL_WEIGHTS = {0: 2, 1: 2, 2: 3, 3: 5, 4: 3}
_GRADIENT_CALLS = 4
_DEVICE_CALLS = 5
_READ_CALLS = 36  # for a pass that only reads each call
_HOST = Device(LLVM, runs=True)
_SWEEPS, _FEWEST_SWEEPS = 100, 80


@dataclass(frozen=True)
class Aim:
    """What a campaign is pointed at. The default is the plainest: programs for executors alone."""

    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    executors: tuple[str, ...] = EXECUTORS
    opt_levels: tuple[int, ...] = OPT_LEVELS
    passes: tuple[str, ...] = ()
    only_passes: bool = False  # every case gets some
    lacking: tuple[str, ...] = ()  # passes that may not even prepare a module for another
    differentiable: tuple[str, ...] = ()
    build_options: tuple[str, ...] = ()
    features: tuple[str, ...] = ()  # some of `FEATURES`; the vocabulary sees to the first three
    targets: tuple[str, ...] = ("llvm",)
    devices: tuple[Device, ...] = ()  # the targets that get cases of their own
    only_devices: bool = False  # they were asked for, and `llvm` is not among them
    preamble: str = ""  # what plugins need, as in `Case`
    requires: tuple[str, ...] = ()

    @staticmethod
    def of(dialect: str) -> Aim:
        """The plainest in this dialect."""
        return Aim(Vocabulary.of(dialect), DIALECTS[dialect].executors, DIALECTS[dialect].opt_levels)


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
        return _like(choices, case, parent.config, aim)
    inherited = [step.name for step in parent.config.steps if step.name in aim.passes]
    if inherited and choices.chance(0.7):
        return _with_passes(choices, case, choices.pick(inherited), aim)
    if aim.only_passes or (aim.passes and choices.chance(0.2)):
        return _with_passes(choices, case, choices.pick(aim.passes), aim)
    return _with_plain_config(choices, case, aim)


def _for_executors(choices: Choices, aim: Aim) -> Case:
    return _with_plain_config(choices, draw_program(choices, aim.vocabulary), aim)


def _for_operators(choices: Choices, aim: Aim) -> Case:
    case = draw_sweep(choices, aim.vocabulary)
    level = choices.pick(aim.opt_levels)
    if (seen := aim.vocabulary.steering.seen) is not None:
        tried = {each: [f"{name} at {each}" for name in case.program.operators] for each in aim.opt_levels}
        level = max(
            choices.shuffled(aim.opt_levels), key=lambda each: aim.vocabulary.steering.novelty(tried[each])
        )
        seen.update(tried[level])
    return _with_plain_config(choices, case, replace(aim, opt_levels=(level,)))


def _with_plain_config(choices: Choices, case: Case, aim: Aim) -> Case:
    """The reference judges each config alone, so a new program pays more than a second config."""
    executor = _draw_executor(
        choices, [name for name in aim.executors if is_legal(Config(name), case.program)]
    )
    config = _with_settings(choices, case, Config(executor), aim)
    takes_tensors = all(isinstance(value, np.ndarray) for value in case.inputs.values())
    exported = "export" in aim.features and executor not in ("debug", "aot") and choices.chance(0.08)
    # The debug executor would build everything again.
    twice = "twice" in aim.features and executor != "debug" and takes_tensors and choices.chance(0.5)
    options = draw_build_options(choices, aim.build_options, executor, len(case.program.calls))
    return replace(case, configs=(replace(config, exported=exported, twice=twice, options=options),))


def _for_schedules(choices: Choices, aim: Aim) -> Case:
    on_host = not aim.only_devices and not (aim.devices and choices.chance(0.45))
    steering = aim.vocabulary.steering
    device = _HOST if on_host else draw_device(choices, aim.devices, steering)
    sources = sources_for(device.target)
    source = choices.weighted(
        {name: steering.at(device.target).weight(name, 1 + (name == TE)) for name in sources}
    )
    vocabulary = replace(aim.vocabulary, steering=steering.at(source))
    case = draw_kernel(choices, vocabulary, templated=source == "AutoTVM")
    schedule = draw_schedule(choices, device.target, source, case.program)
    return _on_device(choices, case, device, schedule, aim)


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
    return _on_device(choices, case, device, None, aim)


def _like(choices: Choices, case: Case, config: Config, aim: Aim) -> Case:
    """The case for the same target, and with a schedule from the same source."""
    devices = [device for device in aim.devices if device.target == config.target]
    device = draw_device(choices, devices or (aim.devices if aim.only_devices else [_HOST]), Steering())
    schedule = None
    if config.schedule and "schedules" in aim.features:
        schedule = draw_schedule(choices, device.target, config.schedule.source, case.program)
    return _on_device(choices, case, device, schedule, aim)


def _on_device(choices: Choices, case: Case, device: Device, schedule: Schedule | None, aim: Aim) -> Case:
    configs = device_configs(case.program, device, schedule, aim.executors)
    config = configs[_draw_executor(choices, list(configs))]
    config = _with_settings(choices, case, config, replace(aim, targets=(device.target,)))
    require(is_legal(config, case.program), "the executor does not take this program")
    return replace(case, configs=(config,))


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
            return _with_passes(choices, case, name, aim)
    raise Undefined(f"no program suits {name}")


def _with_passes(choices: Choices, case: Case, name: str, aim: Aim) -> Case:
    config = _with_settings(choices, case, draw_steps(choices, case.program, name, aim.passes, None), aim)
    checked = replace(config, checked=True)
    case = replace(case, configs=(checked if is_legal(checked, case.program) else config,))
    # What a pass makes may be right and still be more than a later stage can take.
    if choices.chance(0.04) and (whole := with_executor(choices, case, aim)):
        return replace(case, configs=(case.config, whole))
    return case


def with_executor(choices: Choices, case: Case, aim: Aim) -> Config | None:
    """The case's steps, followed by an executor that may take their result."""
    configs = {
        name: runnable(replace(case.config, checked=False), case.program, name) for name in aim.executors
    }
    fit = [name for name, config in configs.items() if config]
    return configs[_draw_executor(choices, fit)] if fit else None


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
        config = Config(_draw_executor(choices, list(aim.executors)), steps=(FIRST_ORDER,))
    return replace(case, configs=(replace(_with_settings(choices, case, config, aim), bound=()),))


def _for_refusal(choices: Choices, aim: Aim) -> Case:
    executor = _draw_executor(choices, [name for name in aim.executors if name in ("graph", "vm")])
    config = Config(executor, max(aim.opt_levels), runs=False, ill_typed=True)
    return replace(draw_flawed(choices, aim.vocabulary), configs=(config,))


def _draw_executor(choices: Choices, executors: list[str]) -> str:
    require(bool(executors), "no executor takes this program")
    return choices.weighted({name: _EXECUTOR_WEIGHTS[name] for name in executors})


def _with_settings(choices: Choices, case: Case, config: Config, aim: Aim) -> Config:
    params = (case.program.nodes[param] for param in case.program.params)
    static = [
        param.name
        for param in params
        if isinstance(case.inputs[param.name], np.ndarray) and all(t.is_static for t in tensors(param.type))
    ]
    level = choices.weighted({level: _LEVEL_WEIGHTS[level] for level in aim.opt_levels})
    config = replace(config, opt_level=level, target=choices.pick(aim.targets))
    config = replace(config, required=config.required + missing_lowering(config, case.program))
    bound = replace(config, bound=tuple(sorted(choices.subset(static))) if choices.chance(0.3) else ())
    return bound if is_legal(bound, case.program) else config
