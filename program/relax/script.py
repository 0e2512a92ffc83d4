"""The Python that parses a case's TVMScript and takes it through one config."""

import re
from dataclasses import replace

from program.case import Case, Config, Value
from program.ir import Kind, Program
from program.operators.spec import literal, python_call
from program.passes.traits import Trait, traits_of
from program.printer import Arrays
from program.relax.printer import ModulePrinter
from program.script import Phase, Script
from program.targets import as_data, is_gpu, kind_of
from program.types import TupleType

# What each executor passes to `relax.build`: a pipeline and a mode of execution.
BUILDS: dict[str, dict[str, object]] = {
    "bytecode": {},
    "compiled": {"exec_mode": "compiled"},
    "fused": {"relax_pipeline": {"python": "relax.get_default_pipeline(target)"}},
}
DEFAULT_LEVEL = 2
_IMPORTS = {
    "os": "import os\n",
    "np": "import numpy as np",
    "tvm": "import tvm",
    "relax": "from tvm import relax",
    "I": "from tvm.script import ir as I",
    "R": "from tvm.script import relax as R",
    "T": "from tvm.script import tirx as T",
}


class RelaxScript(Script):
    copying = "mod = original.clone()"

    def __init__(self, case: Case, inline_everything: bool = False) -> None:
        self.case = case
        self.arrays = Arrays(inline_everything)
        self.module: ModulePrinter = ModulePrinter(case, self.arrays)  # type: ignore[assignment]

    def imports_for(self, body: str) -> str:
        return "\n".join(line for name, line in _IMPORTS.items() if re.search(rf"(?<![\w.]){name}\.", body))

    def typed_module(self) -> list[tuple[Phase, str]]:
        """The parser infers the types, and checks that the module is well formed."""
        return [*super().typed_module()[:-1], (Phase.CHECK, "")]

    def with_types(self, typed: Program) -> Program:
        """TVM's copy lists the variables, by the names that they were printed with."""
        nodes = list(self.case.program.nodes)
        # Of the two variables around a `match_cast`, the later knows more.
        for variable in sorted(typed.nodes, key=lambda node: (len(node.name), node.name)):
            index = self.module.nodes.get(variable.name)
            if variable.type and index is not None:
                nodes[index] = replace(nodes[index], type=variable.type)
        for index, node in enumerate(nodes):  # a tuple that is an operand has no variable
            fields = [type_ for arg in node.args if (type_ := nodes[arg].type)]
            if node.kind is Kind.TUPLE and len(fields) == len(node.args):
                nodes[index] = replace(node, type=TupleType(tuple(fields)))
        return replace(self.case.program, nodes=tuple(nodes))

    def _input(self, value: Value, config: Config) -> str:
        if isinstance(value, tuple):
            return f"[{', '.join(self._input(field, config) for field in value)}]"
        place = f", {_device(config)}" * is_gpu(config.target)
        return f"tvm.runtime.tensor({self.arrays.spell(value)}{place})"

    def _values(self, names: tuple[str, ...]) -> str:
        items = (
            f"    {literal(self.module.params[n])}: {self.arrays.spell(self.case.inputs[n])}," for n in names
        )
        return "\n".join(["{", *items, "}"])

    def _preparation(self, config: Config) -> list[str]:
        lines = []
        if config.bound:
            lines += [
                f"params = {self._values(config.bound)}",
                'mod = relax.transform.BindParams("main", params)(mod)',
            ]
        return lines + ['type_before = mod["main"].ty'] * self._compares_types(config)

    def _type_check(self, config: Config) -> list[str]:
        comparison = ['result = str(type_before), str(mod["main"].ty)'] * self._compares_types(config)
        return ["relax.analysis.well_formed(mod)"] * config.checked + comparison

    def _compares_types(self, config: Config) -> bool:
        """A pass may learn more about a symbolic size."""
        return config.checked and Trait.ANY not in traits_of(self.case.program)

    def _within(self, config: Config, body: list[str]) -> list[str]:
        settings = config.required, config.disabled, config.options, config.targeted
        return super()._within(config, body) if config.opt_level != DEFAULT_LEVEL or any(settings) else body

    def _compile(self, config: Config) -> list[str]:
        if config.executor is None:
            return []
        # No pipeline lifts local functions, and the VM takes none.
        lines = ["mod = relax.transform.LambdaLift()(mod)"] * (Trait.CLOSURES in traits_of(self.case.program))
        lines.append(f"target = tvm.target.Target({literal(as_data(config.target))})")
        lines.append(f"built = {python_call('relax.build', 'mod', 'target', **BUILDS[config.executor])}")
        if config.exported:
            lines += ["folder = tvm.support.utils.tempdir()", 'built.export_library(folder / "built.so")']
            lines.append('built = tvm.runtime.load_module(folder / "built.so")')
        return lines + [f'run = relax.VirtualMachine(built, {_device(config)})["main"]'] * config.runs


def _device(config: Config) -> str:
    return f"tvm.device({literal(kind_of(config.target))})" if is_gpu(config.target) else "tvm.cpu()"
