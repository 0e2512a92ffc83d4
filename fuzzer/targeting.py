"""Settles how far a campaign takes each of its targets."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fuzzer.options import EnvironmentFault
from generators.aim import Aim
from harness.client import Worker
from harness.devices import Support, build_problem, host_problem, support
from program.ir import RELAY
from program.targets import AARCH64, BUILT_BY_DEFAULT, LLVM, RISCV, X86_VARIANTS, Device, option_of

_X86_WEIGHT = 2


def usable_devices(worker: Worker, aim: Aim, notes: list[str]) -> tuple[Device, ...]:
    """Those that were asked for, or else the default ones. Adds a note for each thing that is left out."""
    if aim.devices:
        return tuple(_asked_for(worker, device, notes) for device in aim.devices)
    if "targets" not in aim.features or aim.only_passes:
        return ()
    problems = {target: build_problem(worker, target) for target in BUILT_BY_DEFAULT}
    if skipped := [option_of(target, "mtriple") or target for target, why in problems.items() if why]:
        notes.append(
            f"This TVM cannot build for {', '.join(dict.fromkeys(skipped))}. See `relayfuzz doctor`."
        )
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


def table_of_targets(worker: Worker, targets: Sequence[str]) -> Iterator[str]:
    """Whether each can be built, checked and run, with what to do where it cannot, line by line."""
    yield "  Build  Check  Run    Target"
    for found in (support(worker, target) for target in targets) if targets else _usual_support(worker):
        problems = found.cannot_build, found.cannot_check, found.cannot_run
        cells = ("-" if problem is None else "no" if problem else "yes" for problem in problems)
        yield f"  {''.join(f'{cell:<7}' for cell in cells)}{found.device.target}"
        for problem in dict.fromkeys(filter(None, problems)):
            yield from textwrap.wrap(problem, 100, initial_indent=" " * 25, subsequent_indent=" " * 25)


def _usual_support(worker: Worker) -> Iterator[Support]:
    for target in (LLVM, *X86_VARIANTS, AARCH64, RISCV, *["c"] * (worker.build.dialect == RELAY)):
        yield support(worker, target)
    yield (opencl := support(worker, "opencl"))
    # These have schedules of their own and the same tools, which take a second to start.
    for target in ("opencl -device=mali", "opencl -device=adreno"):
        if opencl.cannot_build or build_problem(worker, target):
            yield support(worker, target)
        else:
            yield replace(opencl, device=replace(opencl.device, target=target))
    yield support(worker, "cuda")
