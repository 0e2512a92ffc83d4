"""The functions of TVM through which a script hands over a Relax module."""

from __future__ import annotations

import functools
from typing import Any

import tvm
import tvm_ffi
from tvm import relax

from ..relax_adapter import to_numpy
from ..relax_lift import lift_functions
from .hooks import COMPILE, Hooks, Job, step, when_outermost
from .lineage import Snapshot
from .passes import Passes, made_by
from .patching import wrapped
from .recorder import Recorder


def install(recorder: Recorder, first_path: list[str]) -> None:
    factories = {
        "relax.transform": relax.transform,
        "relax": relax,
        "tvm.transform": tvm.transform,
        "tvm.tirx.transform": tvm.tirx.transform,
    }
    registrars = {
        tvm.ir._ffi_api: ("RegisterOp", "OpSet", "OpAdd", "OpReset"),
        tvm_ffi.registry: ("register_global_func",),
    }
    _RelaxHooks(recorder, Passes(recorder, factories, registrars), first_path).install()


def _entry(functions: dict[str, Any]) -> str:
    """The function that stands for `main`. The `nn` frontend calls it `forward`."""
    graphs = {name: each for name, each in functions.items() if isinstance(each, relax.Function)}
    public = [name for name, each in graphs.items() if "global_symbol" in dict(each.attrs or {})]
    return min(
        public or graphs,
        key=lambda name: (name != "main", name != "forward", name[0] == "_", name),
        default="",
    )


class _RelaxHooks(Hooks):
    def table(self) -> list[tuple[tuple[Any, ...], str, Any]]:
        return [
            ((tvm.transform.Pass,), "__call__", self.apply),
            ((relax,), "build", self.build),
            ((tvm.runtime.Executable,), "jit export_library", self.touch_executable),
            ((tvm.runtime,), "load_module", self.touch),
            ((relax.VirtualMachine,), "__init__", self.load),
            ((relax.VirtualMachine,), "__getitem__", self.look_up),
            ((relax.VirtualMachine,), "set_input invoke_stateful", self.run_stateful),
            ((tvm.tirx,), "build", self.only_time),
        ]

    def snapshot(self, module: Any, main: Any = None) -> Snapshot:
        named = {str(name.name_hint): function for name, function in module.functions.items()}
        entry = _entry(named)
        functions = {"main" if name == entry else name: function for name, function in named.items()}
        addresses = {name: function.__chandle__() for name, function in functions.items()}
        return Snapshot(lambda: lift_functions(functions), functions, addresses)

    def target(self, given: Any) -> str:
        target = tvm.target.Target(given["target"] or tvm.target.Target.current() or "llvm")
        kind = str(target.kind.name)
        return kind if str(target) == str(tvm.target.Target(kind)) else str(target)

    def array(self, value: Any) -> Any:
        if isinstance(value, tvm.ir.Array):
            return list(value)
        return value.numpy() if isinstance(value, tvm_ffi.Tensor) else value

    @when_outermost
    def build(self, call: Any, given: Any) -> Any:
        """`tvm.compile` comes here too. A build with any other pipeline is none that a config can say."""
        pipeline, mode = given["relax_pipeline"], given["exec_mode"]
        is_default = isinstance(pipeline, str) and pipeline in ("default", "default_build")
        is_targets = isinstance(pipeline, tvm.transform.Pass) and made_by(pipeline) == "get_default_pipeline"
        job = None
        if (
            (is_default or is_targets)
            and given["tir_pipeline"] == "default"
            and mode in ("bytecode", "compiled")
        ):
            job = self._job(given["mod"], {"target": given["target"]}, executor=mode)
        if job and is_targets and mode == "bytecode":
            job.executor = "fused"
        elif job and is_targets:
            job.steps = step("get_pipeline", 'relax.get_pipeline("zero")(mod)')
        executable = self._perform(call, job, COMPILE)
        self.library = executable.relayfuzz_job = job
        return executable

    @when_outermost
    def touch_executable(self, call: Any, given: Any) -> Any:
        self.library = getattr(given["self"], "relayfuzz_job", None)
        if "file_name" in given:
            self._remember(str(given["file_name"]), self.library)
        return call()

    @when_outermost
    def look_up(self, call: Any, given: Any) -> Any:
        job = _job_for(given["self"], given["key"])

        def run(function: Any, /, *args: Any) -> Any:
            return self._run(
                functools.partial(function, *args), job, lambda names: dict(zip(names, args)), to_numpy
            )

        return wrapped(call(), run)

    @when_outermost
    def run_stateful(self, call: Any, given: Any) -> Any:
        machine, name = given["self"], given["func_name"]
        if "args" in given:
            machine.relayfuzz_inputs = given["args"], given["kwargs"]
            return call()
        args, kwargs = getattr(machine, "relayfuzz_inputs", ((), {}))
        return self._run(
            call,
            _job_for(machine, name),
            lambda names: {**dict(zip([each for each in names if each not in kwargs], args)), **kwargs},
            lambda _: to_numpy(machine.get_outputs(name)),
        )


def _job_for(machine: Any, function: str) -> Job | None:
    job = getattr(machine, "relayfuzz_job", None)
    entry = job and dict(job.lineage.last.functions["main"].attrs or {}).get("global_symbol", "main")
    return job if entry == function else None
