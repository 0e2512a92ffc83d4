"""Draws the configs under which a program is tried."""

from dataclasses import replace

import numpy as np

from generators.aim import Aim
from generators.build_options import draw_build_options
from generators.devices import device_configs, draw_device
from generators.schedules import draw_schedule
from generators.sequences import draw_steps
from generators.steering import Steering
from program.case import Case, Config, Schedule
from program.choices import Choices
from program.operators.spec import require
from program.passes import is_legal, missing_lowering, passes, runnable
from program.targets import LLVM, Device
from program.types import tensors

HOST = Device(LLVM, runs=True)
# The debug executor runs almost no passes, and level 3 adds the most.
_EXECUTOR_WEIGHTS = {"graph": 8, "vm": 7, "debug": 2, "aot": 2, "bytecode": 4, "compiled": 2, "fused": 6}
_LEVEL_WEIGHTS = {0: 2, 1: 2, 2: 3, 3: 5, 4: 3}


def with_plain_config(choices: Choices, case: Case, aim: Aim) -> Case:
    """The reference judges each config alone, so a new program pays more than a second config."""
    executor = draw_executor(
        choices, [name for name in aim.executors if is_legal(Config(name), case.program)]
    )
    config = with_settings(choices, case, Config(executor), aim)
    takes_tensors = all(isinstance(value, np.ndarray) for value in case.inputs.values())
    exported = "export" in aim.features and executor not in ("debug", "aot") and choices.chance(0.08)
    # The debug executor would build everything again.
    twice = "twice" in aim.features and executor != "debug" and takes_tensors and choices.chance(0.5)
    options = draw_build_options(choices, aim.build_options, executor, len(case.program.calls))
    return replace(case, configs=(replace(config, exported=exported, twice=twice, options=options),))


def with_passes(choices: Choices, case: Case, name: str, aim: Aim) -> Case:
    config = with_settings(choices, case, draw_steps(choices, case.program, name, aim.passes, None), aim)
    checked = replace(config, checked=True)
    case = replace(case, configs=(checked if is_legal(checked, case.program) else config,))
    # What a pass makes may be right and still be more than a later stage can take.
    if choices.chance(passes(case.program.dialect)[name].built_share) and (
        whole := with_executor(choices, case, aim)
    ):
        return replace(case, configs=(case.config, whole))
    return case


def with_executor(choices: Choices, case: Case, aim: Aim) -> Config | None:
    """The case's steps, followed by an executor that may take their result."""
    configs = {
        name: runnable(replace(case.config, checked=False), case.program, name) for name in aim.executors
    }
    fit = [name for name, config in configs.items() if config]
    return configs[draw_executor(choices, fit)] if fit else None


def on_device_like(choices: Choices, case: Case, config: Config, aim: Aim) -> Case:
    """The case for the same target, and with a schedule from the same source."""
    devices = [device for device in aim.devices if device.target == config.target]
    device = draw_device(choices, devices or (aim.devices if aim.only_devices else [HOST]), Steering())
    schedule = None
    if config.schedule and "schedules" in aim.features:
        schedule = draw_schedule(choices, device.target, config.schedule.source, case.program)
    return on_device(choices, case, device, schedule, aim)


def on_device(choices: Choices, case: Case, device: Device, schedule: Schedule | None, aim: Aim) -> Case:
    configs = device_configs(case.program, device, schedule, aim.executors)
    config = configs[draw_executor(choices, list(configs))]
    config = with_settings(choices, case, config, replace(aim, targets=(device.target,)))
    require(is_legal(config, case.program), "the executor does not take this program")
    return replace(case, configs=(config,))


def draw_executor(choices: Choices, executors: list[str]) -> str:
    require(bool(executors), "no executor takes this program")
    return choices.weighted({name: _EXECUTOR_WEIGHTS[name] for name in executors})


def with_settings(choices: Choices, case: Case, config: Config, aim: Aim) -> Config:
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
