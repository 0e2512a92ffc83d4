"""The functions of TVM through which a script hands over a module."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import sys
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np
import tvm
from tvm import relay
from tvm.contrib import graph_executor

from ..lift import array, plain
from ..relay_adapter import to_numpy
from .lineage import Lineage, Lineages, Steps
from .passes import Passes, current_places, spell
from .patching import Patches, wrapped
from .recorder import Recorder, Run, Saved, size_of

# A compile costs far more than writing its module, a pass about as much, and type inference far less.
_COMPILE, _PASS, _LOOK = 1.0, 0.5, 0.0
_MOST_LIBRARIES = 16
_PARSER = "tvm.relay" if hasattr(relay, "parse") else "tvm.parser"  # where older builds have it


@dataclass
class _Job:
    """What TVM was asked to do."""

    lineage: Lineage
    context: Any
    places: list[tuple[str, int]]
    steps: Steps = list
    executor: str | None = None
    target: str = "llvm"
    params: Saved | None = None
    free: tuple[str, ...] = ()  # the parameters of `main` that a run must be given


def install(recorder: Recorder, first_path: list[str]) -> None:
    patches, passes = Patches(), Passes(recorder)
    passes.install(patches)
    _Hooks(recorder, passes, first_path).install(patches)
    patches.spread()


def _when_outermost(hook: Callable[..., Any]) -> Callable[..., Any]:
    """The hook gets the call, ready to be made, and its arguments by name."""

    def around(self: _Hooks, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.recorder.is_idle:
            try:
                bound = _signature(original).bind(*args, **kwargs)
            except TypeError:
                return original(*args, **kwargs)
            bound.apply_defaults()
            return hook(self, functools.partial(original, *args, **kwargs), bound.arguments)
        return original(*args, **kwargs)

    return around


_signature = functools.lru_cache(maxsize=None)(inspect.signature)


class _Hooks:
    def __init__(self, recorder: Recorder, passes: Passes, first_path: list[str]) -> None:
        self.first_path = first_path  # `sys.path` before the script added to it
        self.recorder, self.passes, self.lineages = recorder, passes, Lineages()
        # A runtime cannot be asked which module it came from, so it belongs to the library touched last.
        self.library: _Job | None = None
        self.libraries: dict[str, _Job | None] = {}  # by the graph's JSON, and by the exported file

    def install(self, patches: Patches) -> None:
        build, vm, factories = relay.build_module, relay.backend.vm, relay.backend.executor_factory
        aot = getattr(sys.modules.get("tvm.runtime.executor"), "AotModule", None)
        table: list[tuple[tuple[Any, ...], str, Any]] = [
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
        for owners, names, hook in table:
            for owner in filter(None, owners):
                for name in names.split():
                    patches.add(owner, name, hook)

    @_when_outermost
    def only_time(self, call: Any, given: Any) -> Any:
        return self._perform(call, None, _LOOK)

    @_when_outermost
    def apply(self, call: Any, given: Any) -> Any:
        applied, context = given["self"], tvm.transform.PassContext.current()
        steps = functools.partial(self.passes.steps, applied, context)
        urgency = _LOOK if applied.info.name == "InferType" else _PASS
        return self._transform(call, self._job(given["mod"], steps=steps), urgency)

    @_when_outermost
    def gradient(self, call: Any, given: Any) -> Any:
        mode = "" if given["mode"] == "higher_order" else f", mode={spell(str(given['mode']))}"
        source = f'tvm.IRModule.from_expr(relay.transform.gradient(mod["main"]{mode}))'
        return self._transform(call, self._job(given["expr"], steps=_step("gradient", source)), _PASS)

    @_when_outermost
    def show(self, call: Any, given: Any) -> Any:
        printed = "mod.astext()" if "show_meta_data" in given else "mod"
        job = self._job(given["self"], steps=_step("printing", f"print({printed}) or mod"))
        text = self._perform(call, job, _LOOK)
        if job:
            self.lineages.remember(text, job.lineage)
        return text

    @_when_outermost
    def parse(self, call: Any, given: Any) -> Any:
        lineage = self.lineages.find(str(given["source"]))
        steps = _step("parsing", f"{_PARSER.replace('tvm.relay', 'relay')}.parse(mod.astext())")
        context = tvm.transform.PassContext.current()
        job = _Job(lineage, context, current_places(), steps) if lineage else None
        return self._transform(call, job, _PASS)

    @_when_outermost
    def build(self, call: Any, given: Any) -> Any:
        executor = str(getattr(given.get("executor"), "name", "graph"))
        job = self._job(given["ir_mod"], given, executor=executor)
        factory = self._perform(call, job, _COMPILE)
        self.library = factory.relayfuzz_job = job
        self._remember(getattr(factory, "graph_json", ""), job)
        return factory

    @_when_outermost
    def optimize(self, call: Any, given: Any) -> Any:
        job = self._job(given["mod"], given)
        if job:
            job.steps = _step("optimize", f"relay.optimize(mod, target={spell(job.target)})[0]")
        return self._perform(call, job, _COMPILE)

    @_when_outermost
    def set_params(self, call: Any, given: Any) -> Any:
        given["self"].relayfuzz_params = given["params"]
        return call()

    @_when_outermost
    def lower(self, call: Any, given: Any) -> Any:
        compiler = given["self"]
        params = given.get("params") or getattr(compiler, "relayfuzz_params", None)
        compiler.relayfuzz_job = self._job(given["mod"], {**given, "params": params}, executor="vm")
        return self._perform(call, compiler.relayfuzz_job, _COMPILE)

    @_when_outermost
    def generate(self, call: Any, given: Any) -> Any:
        self.library = getattr(given["self"], "relayfuzz_job", None)
        executable = self._perform(call, self.library, _COMPILE)
        if executable is not None:
            executable.relayfuzz_job = self.library
        return executable

    @_when_outermost
    def evaluate(self, call: Any, given: Any) -> Any:
        executor = given["self"]
        kind = type(executor).__name__.lower().replace("executor", "").replace("interpreter", "debug")
        job = self._job(executor.mod, {"target": executor.target}, main=given["expr"], executor=kind)

        def run(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            call = functools.partial(function, *args, **kwargs)
            return self._run(call, job, lambda names: {**dict(zip(names, args)), **kwargs}, to_numpy)

        return wrapped(self._perform(call, job, _COMPILE), run)

    @_when_outermost
    def touch(self, call: Any, given: Any) -> Any:
        first, *others = given.values()
        if hasattr(first, "relayfuzz_job"):
            self.library = first.relayfuzz_job
            self._remember(str(others[0]), self.library)
        else:
            self.library = self.libraries.get(str(first), self.library)
        return call()

    @_when_outermost
    def load(self, call: Any, given: Any) -> Any:
        given["self"].relayfuzz_job = getattr(given.get("exe"), "relayfuzz_job", self.library)
        return call()

    @_when_outermost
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

    @_when_outermost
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

    def _job(self, module: Any, given: Any = None, main: Any = None, **fields: Any) -> _Job | None:
        """None where the arguments make no sense. TVM is about to say so itself."""
        with contextlib.suppress(Exception):
            lineage = self.lineages.of(module, main)
            job = _Job(lineage, tvm.transform.PassContext.current(), current_places(), **fields)
            if given:
                params = dict(given.get("params") or {})
                job.target = _target(given["target"], given.get("target_host"))
                job.params = Saved(lambda: {str(name): _value(value) for name, value in params.items()})
                job.free = tuple(name for name in lineage.last.param_names if name not in params)
            return job
        return None

    def _describe(self, job: _Job | None, **more: Any) -> Any:
        return job and {
            "@": "HandOver",
            "path": [entry for entry in sys.path if entry not in self.first_path],
            "origins": job.lineage.origins(job.steps),
            "context": self.passes.context(job.context),
            "registrations": self.passes.registrations(job.places),
            "executor": job.executor,
            "target": job.target,
            "params": job.params,
            **more,
        }

    def _perform(self, call: Any, job: _Job | None, urgency: float, **more: Any) -> Any:
        return self.recorder.hand_over(call, functools.partial(self._describe, job, **more), urgency)

    def _transform(self, call: Any, job: _Job | None, urgency: float) -> Any:
        result = self._perform(call, job, urgency)
        if job:
            self.lineages.extend(job.lineage, job.steps, result)
        return result

    def _run(self, call: Any, job: _Job | None, read_inputs: Any, read_outputs: Any) -> Any:
        inputs = None
        with contextlib.suppress(Exception):
            inputs = job and {name: _value(value) for name, value in read_inputs(job.free).items()}
        saved = Saved(lambda: inputs)
        result = self._perform(call, None if inputs is None else job, _COMPILE, inputs=saved)
        if self.recorder.is_idle:
            outputs = _flattened(read_outputs(result))
            describe = functools.partial(self._describe, job, inputs=saved, outputs=outputs)
            arrays = [output for output in outputs if output is not None]
            self.recorder.keep(Run(describe, arrays, size_of([inputs, outputs])))
        return result

    def _remember(self, key: str, job: _Job | None) -> None:
        self.libraries[key] = job
        if len(self.libraries) > _MOST_LIBRARIES:
            del self.libraries[next(iter(self.libraries))]


def _step(name: str, source: str) -> Steps:
    return lambda: [{"@": "RecordedStep", "name": name, "source": source, "is_pass": False}]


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


def _value(value: Any) -> Any:
    """A copy of an input, since the script may reuse its buffer."""
    if isinstance(value, relay.Constant):
        value = value.data
    if isinstance(value, (list, tuple, tvm.runtime.container.ADT)):
        return [_value(field) for field in value]
    if isinstance(value, (int, float)):
        value = relay.const(value).data
    if isinstance(value, tvm.nd.NDArray):
        return array(value)
    copy = np.array(value)
    if copy.dtype.kind not in "biuf" and copy.dtype.name != "bfloat16":
        raise TypeError(f"an input is a {type(value).__name__}")
    return copy


def _flattened(value: Any) -> list[Any]:
    return [leaf for field in value for leaf in _flattened(field)] if isinstance(value, list) else [value]
