"""What becomes of a call through which a script hands TVM a module, in any dialect."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np
import tvm

from .lineage import Lineage, Lineages, Snapshot, Steps
from .passes import Passes, current_places
from .patching import Patches
from .recorder import Recorder, Run, Saved, size_of

# A compile costs far more than writing its module, a pass about as much, and type inference far less.
COMPILE, PASS, LOOK = 1.0, 0.5, 0.0
_MOST_LIBRARIES = 16


@dataclass
class Job:
    """What TVM was asked to do."""

    lineage: Lineage
    context: Any
    places: list[tuple[str, int]]
    steps: Steps = list
    executor: str | None = None
    target: str = "llvm"
    params: Saved | None = None
    free: tuple[str, ...] = ()  # the parameters of `main` that a run must be given


def when_outermost(hook: Callable[..., Any]) -> Callable[..., Any]:
    """The hook gets the call, ready to be made, and its arguments by name."""

    def around(self: Hooks, original: Any, /, *args: Any, **kwargs: Any) -> Any:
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


class Hooks:
    """A dialect's subclass lists the functions to put hooks around, and reads its modules and values."""

    def __init__(self, recorder: Recorder, passes: Passes, first_path: list[str]) -> None:
        self.first_path = first_path  # `sys.path` before the script added to it
        self.recorder, self.passes, self.lineages = recorder, passes, Lineages(self.snapshot)
        # A runtime cannot be asked which module it came from, so it belongs to the library touched last.
        self.library: Job | None = None
        self.libraries: dict[str, Job | None] = {}  # by the graph's JSON, and by the exported file

    def table(self) -> list[tuple[tuple[Any, ...], str, Any]]:
        """Modules or classes, names in each of them, and the hook for those."""
        raise NotImplementedError

    def snapshot(self, module: Any, main: Any = None) -> Snapshot:
        raise NotImplementedError

    def target(self, given: Any) -> str:
        raise NotImplementedError

    def array(self, value: Any) -> Any:
        """The elements of a tensor of TVM's, a list for a tuple of TVM's, or else the value itself."""
        raise NotImplementedError

    def install(self) -> None:
        patches = Patches()
        self.passes.install(patches)
        for owners, names, hook in self.table():
            for owner in filter(None, owners):
                for name in names.split():
                    patches.add(owner, name, hook)
        patches.spread()

    @when_outermost
    def only_time(self, call: Any, given: Any) -> Any:
        return self._perform(call, None, LOOK)

    @when_outermost
    def apply(self, call: Any, given: Any) -> Any:
        applied, context = given["self"], tvm.transform.PassContext.current()
        steps = functools.partial(self.passes.steps, applied, context)
        urgency = LOOK if applied.info.name == "InferType" else PASS
        return self._transform(call, self._job(given["mod"], steps=steps), urgency)

    @when_outermost
    def touch(self, call: Any, given: Any) -> Any:
        first, *others = given.values()
        if hasattr(first, "relayfuzz_job"):
            self.library = first.relayfuzz_job
            self._remember(str(others[0]), self.library)
        else:
            self.library = self.libraries.get(str(first), self.library)
        return call()

    @when_outermost
    def load(self, call: Any, given: Any) -> Any:
        given["self"].relayfuzz_job = getattr(
            given.get("exe", given.get("rt_mod")), "relayfuzz_job", self.library
        )
        return call()

    def _job(self, module: Any, given: Any = None, main: Any = None, **fields: Any) -> Job | None:
        """None where the arguments make no sense. TVM is about to say so itself."""
        with contextlib.suppress(Exception):
            lineage = self.lineages.of(module, main)
            job = Job(lineage, tvm.transform.PassContext.current(), current_places(), **fields)
            if given:
                params = dict(given.get("params") or {})
                job.target = self.target(given)
                job.params = Saved(lambda: {str(name): self._value(value) for name, value in params.items()})
                job.free = tuple(name for name in lineage.last.param_names if name not in params)
            return job
        return None

    def _describe(self, job: Job | None, **more: Any) -> Any:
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

    def _perform(self, call: Any, job: Job | None, urgency: float, **more: Any) -> Any:
        return self.recorder.hand_over(call, functools.partial(self._describe, job, **more), urgency)

    def _transform(self, call: Any, job: Job | None, urgency: float) -> Any:
        result = self._perform(call, job, urgency)
        if job:
            self.lineages.extend(job.lineage, job.steps, result)
        return result

    def _run(self, call: Any, job: Job | None, read_inputs: Any, read_outputs: Any) -> Any:
        inputs = None
        with contextlib.suppress(Exception):
            inputs = job and {name: self._value(value) for name, value in read_inputs(job.free).items()}
        saved = Saved(lambda: inputs)
        result = self._perform(call, None if inputs is None else job, COMPILE, inputs=saved)
        if self.recorder.is_idle:
            outputs = _flattened(read_outputs(result))
            describe = functools.partial(self._describe, job, inputs=saved, outputs=outputs)
            arrays = [output for output in outputs if output is not None]
            self.recorder.keep(Run(describe, arrays, size_of([inputs, outputs])))
        return result

    def _remember(self, key: str, job: Job | None) -> None:
        self.libraries[key] = job
        if len(self.libraries) > _MOST_LIBRARIES:
            del self.libraries[next(iter(self.libraries))]

    def _value(self, value: Any) -> Any:
        """A copy of an input, since the script may reuse its buffer."""
        value = self.array(value)
        if isinstance(value, (list, tuple)):
            return [self._value(field) for field in value]
        copy = np.array(value)
        if copy.dtype.kind not in "biuf" and "bfloat16" not in str(copy.dtype):
            raise TypeError(f"an input is a {type(value).__name__}")
        return copy


def step(name: str, source: str) -> Steps:
    return lambda: [{"@": "RecordedStep", "name": name, "source": source, "is_pass": False}]


def _flattened(value: Any) -> list[Any]:
    return [leaf for field in value for leaf in _flattened(field)] if isinstance(value, list) else [value]
