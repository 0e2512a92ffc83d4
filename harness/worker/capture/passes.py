"""Remembers how each pass and pass context was made, so that a replay can make it again."""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import functools
import inspect
import math
from types import FrameType
from typing import Any

import numpy as np
import tvm

from .patching import Patches, callers, script_stack, wrapped
from .recorder import Recorder

_RECIPE = "_relayfuzz_recipe"
_DECORATORS = ("module_pass", "function_pass", "dataflowblock_pass", "prim_func_pass")
_LARGEST_LITERAL, _MOST_CONTEXTS = 256, 256


class Unspellable(Exception):
    pass


def spell(value: Any) -> str:
    """Source for a value that needs none of the script's definitions."""
    if isinstance(value, (str, tvm.target.Target)):
        text = repr(str(value))
        if '"' not in text:
            text = '"' + text[1:-1] + '"'
        return text if isinstance(value, str) else f"tvm.target.Target({text})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    if isinstance(value, np.generic):
        return spell(value.item())
    if type(value) in (list, tuple, dict) and len(value) <= _LARGEST_LITERAL:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{spell(key)}: {spell(item)}" for key, item in value.items()) + "}"
        items = ", ".join(map(spell, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    raise Unspellable


def _arguments(args: Any, kwargs: Any) -> str | None:
    with contextlib.suppress(Unspellable):
        return ", ".join([*map(spell, args), *(f"{name}={spell(value)}" for name, value in kwargs.items())])
    return None


def _site(frame: FrameType, callee: str = "", arguments: str | None = None) -> dict[str, Any]:
    """A place in the source, with the plain values that its names have there."""
    names = {**frame.f_globals, **frame.f_locals}
    objects = {
        name: [type(value).__name__, _plain_values(vars(value))]
        for name, value in names.items()
        if type(value) is argparse.Namespace
        or (type(value).__module__ == names.get("__name__") and hasattr(value, "__dict__"))
    }
    return {
        "@": "Site",
        "file": frame.f_code.co_filename,
        "line": frame.f_lineno,
        "module": frame.f_globals.get("__name__", ""),
        "package": frame.f_globals.get("__package__") or "",
        "callee": callee,
        "arguments": arguments,
        "values": _plain_values(names),
        "objects": objects,
    }


def _plain_values(names: dict[str, Any]) -> dict[str, str]:
    values = {}
    for name, value in names.items():
        if not name.startswith("__"):
            with contextlib.suppress(Unspellable, RecursionError):
                values[name] = spell(value)
    return values


def _address(node: Any) -> int:
    return node.__chandle__() if hasattr(node, "__chandle__") else node.handle.value


def made_by(applied: Any) -> str:
    """The function of TVM's that gave a pass, if one did."""
    return vars(applied).get(_RECIPE, {}).get("name", "")


def _place(frame: FrameType) -> tuple[str, int]:
    return frame.f_code.co_filename, frame.f_lineno


class Passes:
    def __init__(self, recorder: Recorder, factories: dict[str, Any], registrars: dict[Any, Any]) -> None:
        """`factories` has the modules that make passes by their paths, the dialect's own first.

        `registrars` has, for some modules, how the names of the functions begin that register something.
        """
        self._recorder, self._factories = recorder, factories
        self._registrars = {**registrars, ctypes.CDLL: ("__init__",)}
        self._contexts: dict[int, tuple[Any, dict[str, Any]]] = {}
        # For each stack that registered something with TVM, the site of each of its frames.
        self._registrations: dict[tuple[tuple[str, int], ...], list[dict[str, Any]]] = {}

    def install(self, patches: Patches) -> None:
        for path, module in self._factories.items():
            for name, member in list(vars(module).items()):
                if inspect.isfunction(member) and name in _DECORATORS:
                    patches.add(module, name, functools.partial(self._decorate, name))
                elif inspect.isfunction(member) and (name[0].isupper() or name.endswith("_pipeline")):
                    patches.add(module, name, functools.partial(self._make, path, name))
        tvm.transform.Pass.__new__ = staticmethod(self._new)
        patches.add(tvm.transform.PassContext, "__init__", self._make_context)
        for owner, prefixes in self._registrars.items():
            for name in [name for name in vars(owner) if name.startswith(prefixes)]:
                patches.add(owner, name, self._register)

    def steps(self, applied: Any, context: Any, sequential: bool = False) -> list[dict[str, Any]]:
        """The passes that run when this one is applied."""
        recipe, info = vars(applied).get(_RECIPE, {}), applied.info
        if sequential and not _is_enabled(info, context):
            return []
        if "members" in recipe:
            return [step for member in recipe["members"] for step in self.steps(member, context, True)]
        name = str(info.name)
        path, own = next(iter(self._factories.items()))
        if not recipe and hasattr(own, name):
            recipe = {"source": f"{path}.{name}()"}
        prerequisites = [str(each) for each in info.required] if sequential else []
        context = self.context(context) if sequential else None
        return [
            {"@": "RecordedStep", "name": name, "context": context, "prerequisites": prerequisites, **recipe}
        ]

    def context(self, context: Any) -> dict[str, Any]:
        return {
            "@": "Context",
            "opt_level": int(context.opt_level),
            "required": [str(name) for name in context.required_pass],
            "disabled": [str(name) for name in context.disabled_pass],
            "options": self._contexts.get(_address(context), (None, {}))[1],
        }

    def registrations(self, stack: list[tuple[str, int]]) -> list[dict[str, Any]]:
        """The statements that registered something: the outermost that did not also lead to `stack`."""
        found = {}
        for places, sites in self._registrations.items():
            for depth, place in enumerate(places):
                if stack[depth : depth + 1] != [place]:
                    found[place] = sites[depth]
                    break
        return list(found.values())

    def _make(self, path: str, name: str, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        made = original(*args, **kwargs)
        if isinstance(made, tvm.transform.Pass) and self._recorder.is_idle:
            arguments = _arguments(args, kwargs)
            how = {"source": f"{path}.{name}({arguments})"}
            if arguments is None:
                how = {"site": _site(next(callers()), name)}  # type: ignore[dict-item]
            vars(made)[_RECIPE] = {"name": name, **how}
        return made

    def _decorate(self, name: str, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        made = original(*args, **kwargs)
        if inspect.isfunction(made):
            return wrapped(made, functools.partial(self._decorate, name))
        if isinstance(made, tvm.transform.Pass) and self._recorder.is_idle:
            vars(made)[_RECIPE] = {"site": _site(next(callers()), name)}
        return made

    def _new(self, cls: type, /, *args: Any, **kwargs: Any) -> Any:
        made: Any = super(tvm.transform.Pass, cls).__new__(cls)  # type: ignore[misc]
        if cls is tvm.transform.Sequential:
            members = args[0] if args else kwargs.get("passes")
            if isinstance(members, (list, tuple)):
                vars(made)[_RECIPE] = {"members": list(members)}
        elif "<locals>" in cls.__qualname__ and self._recorder.is_idle:  # as made by a decorator
            vars(made)[_RECIPE] = {"site": _site(next(callers()), cls.__name__, _arguments(args, kwargs))}
        return made

    def _make_context(self, original: Any, context: Any, /, *args: Any, **kwargs: Any) -> None:
        original(context, *args, **kwargs)
        options = {}
        for name, value in (kwargs.get("config") or {}).items():
            source = _arguments([value], {})
            options[name] = source or _site(next(callers()), "PassContext")
        if options:
            self._contexts[_address(context)] = context, options
            if len(self._contexts) > _MOST_CONTEXTS:
                del self._contexts[next(iter(self._contexts))]

    def _register(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._recorder.is_idle:
            stack = script_stack()
            places = tuple(map(_place, stack))
            if places not in self._registrations:
                self._registrations[places] = [_site(frame) for frame in stack]
        return original(*args, **kwargs)


def current_places() -> list[tuple[str, int]]:
    return [_place(frame) for frame in script_stack()]


def _is_enabled(info: Any, context: Any) -> bool:
    if info.name in list(context.disabled_pass):
        return False
    return info.name in list(context.required_pass) or info.opt_level <= context.opt_level
