"""Draws the config of a case that is for another target, or under a drawn schedule."""

from collections.abc import Sequence
from dataclasses import replace

from generators.steering import Steering
from program.case import Config, Schedule, can_execute
from program.choices import Choices
from program.devices import BUILDERS, is_workable
from program.ir import Program
from program.operators.spec import require
from program.targets import CLANG, PYOPENCL, Device
from program.types import tensors

_ONLY_CHECKED = 0.4  # PoCL takes several times as long as the build and the check together


def draw_device(choices: Choices, devices: Sequence[Device], steering: Steering) -> Device:
    device = choices.weighted({each: steering.weight(each.target, each.weight) for each in devices})
    if {CLANG, PYOPENCL} <= set(device.tools) and choices.chance(_ONLY_CHECKED):
        return replace(device, runs=False, tools=(CLANG,))
    return device


def device_configs(
    program: Program, device: Device, schedule: Schedule | None, executors: Sequence[str]
) -> dict[str, Config]:
    """One for each executor that can take the program there. Raises `Undefined` if it is no static graph."""
    require(can_execute("graph", program), "devices and tuners take static dataflow")
    is_empty = any(0 in tensor.shape for node in program.nodes for tensor in tensors(node.type))
    config = Config(target=device.target, runs=device.runs, tools=device.tools)
    config = replace(config, schedule=None if is_empty else schedule)  # an empty loop has no tiles
    configs = {name: replace(config, executor=name) for name in executors if name in BUILDERS}
    return {name: config for name, config in configs.items() if is_workable(config)}
