"""The Python that builds a case's module and takes it through one config, phase by phase."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from enum import StrEnum

from program.case import Case, Config
from program.operators.spec import literal, python_call
from program.printer import Arrays, ModulePrinter

IMPORTS = """\
import os

os.environ["TOPHUB_LOCATION"] = "NONE"  # no download of tuning logs

import numpy as np
import tvm
from tvm import relay"""


class Phase(StrEnum):
    SETUP = "setup"
    CONSTRUCT = "construct"
    CHECK = "check"
    COMPILE = "compile"
    RUN = "run"
    EXIT = "exit"


class Script:
    """Each method gives source. Together they leave the outputs in the variable `result`."""

    def __init__(self, case: Case, inline_everything: bool = False) -> None:
        self.case = case
        self.arrays = Arrays(inline_everything)
        self.module = ModulePrinter(case.program, self.arrays)

    def typed_module(self) -> list[tuple[Phase, str]]:
        return [
            (Phase.SETUP, self.case.preamble),
            (Phase.CONSTRUCT, "\n".join(self.module.lines)),
            (Phase.CHECK, "mod = relay.transform.InferType()(mod)"),
        ]

    def sections(self, config: Config) -> list[tuple[Phase, str]]:
        return [*self.typed_module(), *self.execution(config)]

    def execution(self, config: Config) -> list[tuple[Phase, str]]:
        lines = []
        if config.bound:
            lines.append(f"params = {self._values(config.bound)}")
            lines.append('mod["main"] = relay.build_module.bind_params_by_name(mod["main"], params)')
            lines.append("mod = relay.transform.InferType()(mod)")
        if body := [*_steps(config), *_compile(config)]:
            lines += [f"with {_context(config)}:", *(f"    {line}" for line in body)]
        sections = [(Phase.COMPILE, "\n".join(lines))]
        if config.gives_values:
            free = [name for name in self.case.inputs if name not in config.bound]
            values = [self.arrays.spell(self.case.inputs[name]) for name in free]
            call = f"result = run({', '.join(values)})"
            if len(call) > 100:
                listed = (
                    f"    {value},  # {literal(name)[1:-1]}" for name, value in zip(free, values, strict=True)
                )
                call = "\n".join(["result = run(", *listed, ")"])
            if config.executor == "debug":  # it builds its kernels as it runs
                call = f"with {_context(config)}:\n    " + call.replace("\n", "\n    ")
            sections.append((Phase.RUN, call))
        return sections

    def _values(self, names: tuple[str, ...]) -> str:
        items = (f"    {literal(name)}: {self.arrays.spell(self.case.inputs[name])}," for name in names)
        return "\n".join(["{", *items, "}"])


def _context(config: Config) -> str:
    optional = {
        "required_pass": config.required,
        "disabled_pass": config.disabled,
        "config": dict(config.options),
    }
    chosen = {name: value for name, value in optional.items() if value}
    context = python_call("tvm.transform.PassContext", opt_level=config.opt_level, **chosen)
    return f"{context}, tvm.target.Target({literal(config.target)})" if config.targeted else context


def _steps(config: Config) -> Iterator[str]:
    for are_passes, steps in itertools.groupby(config.steps, lambda step: step.is_pass):
        sources = [step.source for step in steps]
        if are_passes and config.sequential:
            sources = [f"tvm.transform.Sequential([{', '.join(sources)}])"]
        yield from (f"mod = {source}{'(mod)' * are_passes}" for source in sources)


def _compile(config: Config) -> list[str]:
    target = f"target={literal(config.target)}"
    if config.executor is None:
        return []
    if not config.runs and config.executor == "graph":
        return [f"relay.build(mod, {target})"]
    if not config.runs and config.executor == "vm":
        return [f"relay.vm.compile(mod, {target})"]
    return [f"run = relay.create_executor({literal(config.executor)}, mod=mod, {target}).evaluate()"]


def standalone(blocks: list[str], arrays: Arrays, data_file: str = "data.npz") -> str:
    """A whole script. The caller saves `arrays.large`, if there are any, beside it as `data_file`."""
    loading = (
        f"data = np.load(os.path.join(os.path.dirname(os.path.abspath(__file__)), {literal(data_file)}))"
    )
    return "\n\n".join(block for block in [IMPORTS, loading * bool(arrays.large), *blocks] if block) + "\n"
