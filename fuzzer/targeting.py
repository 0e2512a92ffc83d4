"""Settles how far a campaign takes each of its targets."""

from __future__ import annotations

from dataclasses import replace

from fuzzer.options import EnvironmentFault
from generators.cases import Aim
from harness.client import Worker
from harness.devices import build_problem, host_problem, support
from program.targets import BUILT_BY_DEFAULT, X86_VARIANTS, Device

_X86_WEIGHT = 2


def usable_devices(worker: Worker, aim: Aim, notes: list[str]) -> tuple[Device, ...]:
    """Those that were asked for, or else the default ones. Adds a note for each thing that is left out."""
    if aim.devices:
        return tuple(_asked_for(worker, device, notes) for device in aim.devices)
    if "targets" not in aim.features or aim.only_passes:
        return ()
    problems = {target: build_problem(worker, target) for target in BUILT_BY_DEFAULT}
    notes += [f"The target `{target}` is skipped, since {why}." for target, why in problems.items() if why]
    built = [Device(target, weight=BUILT_BY_DEFAULT[target]) for target, why in problems.items() if not why]
    variants = X86_VARIANTS if "x86_64" in worker.build.system else ()
    return (*built, *(Device(each, not host_problem(worker, each), weight=_X86_WEIGHT) for each in variants))


def _asked_for(worker: Worker, device: Device, notes: list[str]) -> Device:
    target, found = device.target, support(worker, device.target)
    if found.cannot_build:
        raise EnvironmentFault(f"The target `{target}` cannot be built: {found.cannot_build}.")
    # With neither, a campaign on a target that has a checker would look clean and have tested little.
    if found.cannot_check and found.cannot_run:
        remedies = f"To check it, {found.cannot_check}"
        remedies += f"\nTo run it, {found.cannot_run}" * (found.cannot_run != found.cannot_check)
        raise EnvironmentFault(f"The target `{target}` can be neither checked nor run here.\n{remedies}")
    if found.cannot_check:
        notes.append(f"The source for `{target}` is not checked: {found.cannot_check}")
    if found.cannot_run:
        notes.append(f"Code for `{target}` is built and not run: {found.cannot_run}")
    return replace(found.device, weight=device.weight)
