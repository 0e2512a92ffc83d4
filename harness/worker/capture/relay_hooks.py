"""The functions of TVM through which a script hands over a Relay module."""

from __future__ import annotations

import functools
import json
import sys
from typing import Any

import tvm
from tvm import relay
from tvm.contrib import graph_executor
from tvm.relay.op.contrib import register as pattern_tables

from ..lift import array, lift_functions, plain
from ..relay_adapter import to_numpy
from .hooks import COMPILE, LOOK, PASS, Hooks, Job, step, when_outermost
from .lineage import Snapshot
from .passes import Passes, current_places, spell
from .patching import wrapped
from .recorder import Recorder

_PARSER = "tvm.relay" if hasattr(relay, "parse") else "tvm.parser"  # where older builds have it


def install(recorder: Recorder, first_path: list[str]) -> None:
    factories = {
        "relay.transform": relay.transform,
        "relay.qnn.transform": relay.qnn.transform,
        "tvm.transform": tvm.transform,
        "tvm.tir.transform": tvm.tir.transform,
    }
    registrars = {
        tvm.ir._ffi_api: ("RegisterOp", "OpSet", "OpAdd", "OpReset"),
        tvm.target._ffi_api: ("GenericFuncRegister", "GenericFuncSet", "TargetTagAdd"),
        tvm._ffi.registry: ("register_func",),
        pattern_tables: ("register_pattern_table",),
    }
    _RelayHooks(recorder, Passes(recorder, factories, registrars), first_path).install()


class _RelayHooks(Hooks):
    def table(self) -> list[tuple[tuple[Any, ...], str, Any]]:
        build, vm, factories = relay.build_module, relay.backend.vm, relay.backend.executor_factory
        aot = getattr(sys.modules.get("tvm.runtime.executor"), "AotModule", None)
        return [
            ((tvm.transform.Pass,), "__call__", self.apply),
            ((relay.transform,), "gradient", self.gradient),
            ((tvm.IRModule, relay.Function), "astext __str__", self.show),
            ((sys.modules[_PARSER],), "parse", self.parse),
            ((build,), "build", self.build),
            ((build,), "optimize", self.optimize),
            ((vm.VMCompiler,), "set_params", self.set_params),
            ((vm.VMCompiler,), "lower optimize", self.lower),
            ((vm.VMCompiler,), "codegen get_exec", self.generate),
            (tuple(relay.backend.interpreter.Executor.__subclasses__()), "_make_executor", self.evaluate),
            ((factories.ExecutorFactoryModule,), "__getitem__", self.touch),
            (tuple(factories.ExecutorFactoryModule.__subclasses__()), "export_library", self.touch),
            ((tvm.runtime,), "load_module", self.touch),
            ((graph_executor,), "create", self.touch),
            ((graph_executor.GraphModule, aot, tvm.runtime.vm.VirtualMachine), "__init__", self.load),
            ((graph_executor.GraphModule, aot), "run", self.run_graph),
            ((tvm.runtime.vm.VirtualMachine,), "set_input invoke invoke_stateful", self.run_vm),
            ((tvm,), "build lower", self.only_time),
            ((tvm.runtime.Module,), "__call__", self.only_time),
        ]

    def snapshot(self, module: Any, main: Any = None) -> Snapshot:
        if not isinstance(module, tvm.IRModule):
            module = tvm.IRModule.from_expr(module)
        functions = {str(name.name_hint): function for name, function in module.functions.items()}
        definitions = list(module.type_definitions.values())
        if main is not None:
            functions["main"] = functions[main.name_hint] if isinstance(main, tvm.ir.GlobalVar) else main
        addresses = {name: function.handle.value for name, function in functions.items()}
        return Snapshot(lambda: lift_functions(functions, definitions), functions, addresses)

    def target(self, given: Any) -> str:
        return _target(given["target"], given.get("target_host"))

    def array(self, value: Any) -> Any:
        if isinstance(value, (int, float)):
            value = relay.const(value)
        if isinstance(value, relay.Constant):
            value = value.data
        if isinstance(value, tvm.runtime.container.ADT):
            return list(value)
        return array(value) if isinstance(value, tvm.nd.NDArray) else value

    @when_outermost
    def gradient(self, call: Any, given: Any) -> Any:
        mode = "" if given["mode"] == "higher_order" else f", mode={spell(str(given['mode']))}"
        source = f'tvm.IRModule.from_expr(relay.transform.gradient(mod["main"]{mode}))'
        return self._transform(call, self._job(given["expr"], steps=step("gradient", source)), PASS)

    @when_outermost
    def show(self, call: Any, given: Any) -> Any:
        printed = "mod.astext()" if "show_meta_data" in given else "mod"
        job = self._job(given["self"], steps=step("printing", f"print({printed}) or mod"))
        text = self._perform(call, job, LOOK)
        if job:
            self.lineages.remember(text, job.lineage)
        return text

    @when_outermost
    def parse(self, call: Any, given: Any) -> Any:
        lineage = self.lineages.find(str(given["source"]))
        steps = step("parsing", f"{_PARSER.replace('tvm.relay', 'relay')}.parse(mod.astext())")
        context = tvm.transform.PassContext.current()
        job = Job(lineage, context, current_places(), steps) if lineage else None
        return self._transform(call, job, PASS)

    @when_outermost
    def build(self, call: Any, given: Any) -> Any:
        executor = str(getattr(given.get("executor"), "name", "graph"))
        job = self._job(given["ir_mod"], given, executor=executor)
        factory = self._perform(call, job, COMPILE)
        self.library = factory.relayfuzz_job = job
        self._remember(getattr(factory, "graph_json", ""), job)
        return factory

    @when_outermost
    def optimize(self, call: Any, given: Any) -> Any:
        job = self._job(given["mod"], given)
        if job:
            job.steps = step("optimize", f"relay.optimize(mod, target={spell(job.target)})[0]")
        return self._perform(call, job, COMPILE)

    @when_outermost
    def set_params(self, call: Any, given: Any) -> Any:
        given["self"].relayfuzz_params = given["params"]
        return call()

    @when_outermost
    def lower(self, call: Any, given: Any) -> Any:
        compiler = given["self"]
        params = given.get("params") or getattr(compiler, "relayfuzz_params", None)
        compiler.relayfuzz_job = self._job(given["mod"], {**given, "params": params}, executor="vm")
        return self._perform(call, compiler.relayfuzz_job, COMPILE)

    @when_outermost
    def generate(self, call: Any, given: Any) -> Any:
        self.library = getattr(given["self"], "relayfuzz_job", None)
        executable = self._perform(call, self.library, COMPILE)
        if executable is not None:
            executable.relayfuzz_job = self.library
        return executable

    @when_outermost
    def evaluate(self, call: Any, given: Any) -> Any:
        executor = given["self"]
        kind = type(executor).__name__.lower().replace("executor", "").replace("interpreter", "debug")
        job = self._job(executor.mod, {"target": executor.target}, main=given["expr"], executor=kind)

        def run(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            call = functools.partial(function, *args, **kwargs)
            return self._run(call, job, lambda names: {**dict(zip(names, args)), **kwargs}, to_numpy)

        return wrapped(self._perform(call, job, COMPILE), run)

    @when_outermost
    def run_graph(self, call: Any, given: Any) -> Any:
        runtime = given["self"]
        if given["input_dict"]:
            runtime.set_input(**given["input_dict"])

        def inputs(names: tuple[str, ...]) -> dict[str, Any]:
            """Asking the runtime also finds those that were never set."""
            return {name: runtime.get_input(name) for name in names if runtime.get_input_index(name) >= 0}

        def outputs(_: object) -> Any:
            return [array(runtime.get_output(place)) for place in range(runtime.get_num_outputs())]

        return self._run(call, getattr(runtime, "relayfuzz_job", None), inputs, outputs)

    @when_outermost
    def run_vm(self, call: Any, given: Any) -> Any:
        machine = given["self"]
        if given["args"] or given["kwargs"]:
            machine.relayfuzz_inputs = given["args"], given["kwargs"]
        if call.func.__name__ == "set_input":
            return call()
        args, kwargs = getattr(machine, "relayfuzz_inputs", ((), {}))
        return self._run(
            call,
            getattr(machine, "relayfuzz_job", None) if given["func_name"] == "main" else None,
            lambda names: {**dict(zip([name for name in names if name not in kwargs], args)), **kwargs},
            lambda result: to_numpy(machine.get_outputs() if result is None else result),
        )


def _target(target: Any, host: Any) -> str:
    if isinstance(target, str) and not host:
        return target
    if isinstance(target, (list, tuple, tvm.ir.Array)):
        target = target[0]
    elif isinstance(target, dict) and "kind" not in target:
        target = next(iter(target.values()))
    target = tvm.target.Target(target or tvm.target.Target.current(), host or None)
    plain_host = str(target if target.kind.name == "llvm" else tvm.target.Target("llvm"))
    if target.host and str(target.host) != plain_host:
        return json.dumps({**_options(target), "host": _options(target.host)})
    return target.kind.name if str(target) == str(tvm.target.Target(target.kind.name)) else str(target)


def _options(target: Any) -> dict[str, Any]:
    return {"kind": target.kind.name, **{str(name): plain(value) for name, value in target.attrs.items()}}
