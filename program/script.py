"""The Python that builds a case's module and takes it through one config, phase by phase."""

import itertools
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import StrEnum

from program import devices
from program.case import Case, Config, Value
from program.ir import Program
from program.operators.spec import literal, python_call
from program.printer import Arrays, ModulePrinter
from program.targets import SANITIZERS
from program.types import TupleType, Type

IMPORTS = """\
import os

os.environ["TOPHUB_LOCATION"] = "NONE"  # no download of tuning logs

import numpy as np
import tvm
from tvm import relay"""
_INFER_TYPES = "mod = relay.transform.InferType()(mod)"


class Phase(StrEnum):
    SETUP = "setup"
    CONSTRUCT = "construct"
    CHECK = "check"
    COMPILE = "compile"
    RUN = "run"
    EXIT = "exit"


class Script:
    """Each method gives source. Together they leave the outputs in the variable `result`."""

    copying = "mod = tvm.IRModule(original.functions, original.type_definitions)"

    def __init__(self, case: Case, inline_everything: bool = False) -> None:
        self.case = case
        self.arrays = Arrays(inline_everything)
        self.module = ModulePrinter(case.program, self.arrays)

    def imports_for(self, body: str) -> str:
        return IMPORTS

    def typed_module(self) -> list[tuple[Phase, str]]:
        return [
            (Phase.SETUP, self.case.preamble),
            (Phase.CONSTRUCT, "\n".join(self.module.lines)),
            (Phase.CHECK, _INFER_TYPES),
        ]

    def with_types(self, typed: Program) -> Program:
        """Walk both programs together, since TVM's copy lists its nodes in an order of its own."""
        program = self.case.program
        nodes = list(program.nodes)
        seen: set[int] = set()
        waiting = [(index, typed.functions[name]) for name, index in program.functions.items()]
        while waiting:
            ours, theirs = waiting.pop()
            node, twin = nodes[ours], typed.nodes[theirs]
            if ours not in seen:
                seen.add(ours)
                if twin.type and twin.type != node.type:
                    nodes[ours] = replace(node, type=twin.type)
                if node.kind is twin.kind and len(node.args) == len(twin.args):
                    waiting += zip(node.args, twin.args, strict=True)
        return replace(program, nodes=tuple(nodes))

    def sections(self, config: Config) -> list[tuple[Phase, str]]:
        return [*self.typed_module(), *self.execution(config)]

    def execution(self, config: Config) -> list[tuple[Phase, str]]:
        body = [*(statement for _, statement in statements(config)), *self._compile(config)]
        lines = [*self._preparation(config), *self._within(config, body), *self._type_check(config)]
        lines[:0] = devices.definitions(config, self.case.program.dialect)
        return [(Phase.COMPILE, "\n".join(lines)), *self.run(config, self.case.inputs)]

    def stepwise(self, config: Config) -> list[tuple[Phase, str]]:
        """The same as `sections` for a config with no executor, but each of its `statements` is a section."""
        steps = (self._within(config, [statement]) for _, statement in statements(config))
        blocks = [self._preparation(config), *steps, self._type_check(config)]
        return [*self.typed_module(), *((Phase.COMPILE, "\n".join(lines)) for lines in blocks)]

    def run(self, config: Config, inputs: Mapping[str, Value]) -> list[tuple[Phase, str]]:
        if not config.gives_values:
            return []
        free = [name for name in inputs if name not in config.bound]
        values = [self._input(inputs[name], config) for name in free]
        opening, closing = "result = run(", ")"
        if config.twice:
            opening, closing = "inputs = [", "]\nresult = inputs, run(*inputs), run(*inputs)"
        call = opening + ", ".join(values)
        if len(call) >= 100:
            listed = (
                f"    {value},  # {literal(name)[1:-1]}" for name, value in zip(free, values, strict=True)
            )
            call = "\n".join([opening, *listed, ""])
        lines = (call + closing).split("\n")
        # The debug executor builds its kernels as it runs.
        return [(Phase.RUN, "\n".join(self._within(config, lines) if config.executor == "debug" else lines))]

    def _input(self, value: Value, config: Config) -> str:
        spelled = self.arrays.spell(value)
        return f"tvm.nd.array({spelled})" if config.twice else spelled

    def _within(self, config: Config, body: list[str]) -> list[str]:
        return [f"with {_context(config)}:", textwrap.indent("\n".join(body), "    ")] if body else []

    def _type_check(self, config: Config) -> list[str]:
        return [_INFER_TYPES, 'result = str(type_before), str(mod["main"].checked_type)'] * config.checked

    def _preparation(self, config: Config) -> list[str]:
        lines = []
        if config.bound:
            lines.append(f"params = {self._values(config.bound)}")
            lines.append('mod["main"] = relay.build_module.bind_params_by_name(mod["main"], params)')
            lines.append(_INFER_TYPES)
        return lines + ['type_before = mod["main"].checked_type'] * config.checked

    def _compile(self, config: Config) -> list[str]:
        target = f"target={literal(config.target)}"
        build = {"graph": f"relay.build(mod, {target})", "vm": f"relay.vm.compile(mod, {target})"}
        if config.executor is None:
            return []
        if SANITIZERS in config.tools:
            return [f"built = {build['graph']}", *self._sanitizing(config)]
        if config.exported and config.executor in build:
            return [f"built = {build[config.executor]}", *self._reloading(config.executor)]
        if not config.runs and config.executor in build:
            return [build[config.executor]]
        return [f"run = relay.create_executor({literal(config.executor)}, mod=mod, {target}).evaluate()"]

    def _sanitizing(self, config: Config) -> list[str]:
        if not config.runs:
            return ["compile_c(built)"]
        return [
            'execute = sanitized(built, [param.name_hint for param in mod["main"].params])',
            "",
            "def run(*inputs):",
            "    outputs = execute(*inputs)",
            f"    return {self._nested_outputs()}",
            "",
        ]

    def _nested_outputs(self) -> str:
        """The result, as an expression in the flat list `outputs`."""
        positions = itertools.count()

        def outputs(type_: Type | None) -> str:
            if isinstance(type_, TupleType):
                return f"[{', '.join(map(outputs, type_.fields))}]"
            return f"outputs[{next(positions)}]"

        return outputs(self.case.program.nodes[self.case.program.result].type)

    def _reloading(self, executor: str) -> list[str]:
        lines = [
            "folder = tvm.contrib.utils.tempdir()",
            f'built{".mod" * (executor == "vm")}.export_library(folder / "built.so")',
            'loaded = tvm.runtime.load_module(folder / "built.so")',
        ]
        if executor == "vm":
            return [*lines, "run = tvm.runtime.vm.VirtualMachine(loaded, tvm.cpu()).run"]
        return [
            *lines,
            'module = tvm.contrib.graph_executor.GraphModule(loaded["default"](tvm.cpu()))',
            "",
            "def run(*inputs):",
            "    for position, value in enumerate(inputs):",
            "        module.set_input(position, value)",
            "    module.run()",
            "    outputs = [module.get_output(i).copyto(tvm.cpu()) for i in range(module.get_num_outputs())]",
            f"    return {self._nested_outputs()}",
            "",
        ]

    def _values(self, names: tuple[str, ...]) -> str:
        items = (f"    {literal(name)}: {self.arrays.spell(self.case.inputs[name])}," for name in names)
        return "\n".join(["{", *items, "}"])


def _context(config: Config) -> str:
    optional = {
        "required_pass": config.required,
        "disabled_pass": config.disabled,
        "config": dict(config.options) | devices.pass_options(config),
    }
    chosen = {name: value for name, value in optional.items() if value}
    context = python_call("tvm.transform.PassContext", opt_level=config.opt_level, **chosen)
    target = [f"tvm.target.Target({literal(config.target)})"] * config.targeted
    return ", ".join([context, *target, *devices.scopes(config)])


def statements(config: Config) -> Iterator[tuple[tuple[str, ...], str]]:
    """The lines that apply the config's steps, each with the names of the steps in it."""
    for are_passes, group in itertools.groupby(config.steps, lambda step: step.is_pass):
        steps = list(group)
        if are_passes and config.sequential:
            listed = ", ".join(step.source for step in steps)
            yield tuple(step.name for step in steps), f"mod = tvm.transform.Sequential([{listed}])(mod)"
        else:
            for step in steps:
                yield (step.name,), "mod = " * (not step.is_statement) + step.source + "(mod)" * are_passes


def standalone(blocks: list[str], script: Script, data_file: str = "data.npz") -> str:
    """A whole script. The caller saves `script.arrays.large`, if there are any, beside it as `data_file`."""
    loading = (
        f"data = np.load(os.path.join(os.path.dirname(os.path.abspath(__file__)), {literal(data_file)}))"
    )
    body = "\n\n".join(
        block.rstrip() for block in [loading * bool(script.arrays.large), *blocks] if block.strip()
    )
    if body.count("bfloat16(") == 1:  # the helper is there for inputs, and nothing runs
        body = re.sub(r"def bfloat16\(.*\n(?: .*\n)+\n*", "", body)
    return f"{script.imports_for(body)}\n\n{body}\n"
