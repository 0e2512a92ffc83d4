"""Sends the paths that Python code names, and those that it hands to TVM or a compiler, to the mirror."""

from __future__ import annotations

import builtins
import functools
import importlib.machinery
import io
import os
import subprocess
import sys
from typing import Any, Callable

from .mirror import Mirror

Locate = Callable[[str], str]

_WITH_FILE_FUNCTIONS = ("tvm.runtime._ffi_api", "tvm_ffi._ffi_api")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_readlink = os.readlink


def install(mirror: Mirror) -> None:
    read, write, replace = mirror.for_reading, mirror.for_writing, mirror.for_replacing
    overwrite = functools.partial(write, keep_content=False)
    table: dict[str, dict[str, Locate | None]] = {
        **{name: {"path": read} for name in ("stat", "lstat", "access", "readlink")},
        "listdir": {"path": mirror.for_listing},
        **{name: {"path": replace} for name in ("mkdir", "mkfifo", "remove", "unlink")},
        **{name: {"path": write} for name in ("chdir", "rmdir", "truncate", "utime")},
        **{name: {"path": write} for name in ("chmod", "chown", "lchown", "setxattr", "removexattr")},
        **{name: {"path": read} for name in ("listxattr", "getxattr")},
        **{name: {"src": replace, "dst": replace} for name in ("rename", "replace")},
        "link": {"src": write, "dst": replace},
        "symlink": {"src": None, "dst": replace},
    }
    for name, parameters in table.items():
        _substitute(os, name, functools.partial(_call, getattr(os, name), parameters))

    def open_file(original: Any, file: Any, mode: str = "r", *rest: Any, **options: Any) -> Any:
        locate = overwrite if "w" in mode else write if set(mode) & set("ax+") else read
        return original(_moved(file, locate), mode, *rest, **options)

    def open_handle(original: Any, path: Any, flags: int, *rest: Any, **options: Any) -> Any:
        return _call(original, {"path": write if flags & _WRITING else read}, path, flags, *rest, **options)

    _substitute(io, "open", functools.partial(open_file, io.open))
    _substitute(os, "open", functools.partial(open_handle, os.open))
    _substitute(os, "scandir", functools.partial(_Entries))
    _redirect_commands(mirror)

    def redirect_tvm(module: Any) -> None:
        functions: dict[str, dict[str, Locate | None]] = {
            "ModuleSaveToFile": {"module": None, "path": overwrite},
            "ModuleWriteToFile": {"module": None, "path": overwrite},
            "SaveParamsToFile": {"params": None, "path": overwrite},
            "ModuleLoadFromFile": {"path": read},
            "LoadParamsFromFile": {"path": read},
        }
        for name, parameters in functions.items():
            if hasattr(module, name):
                setattr(module, name, functools.partial(_call, getattr(module, name), parameters))

    for name in _WITH_FILE_FUNCTIONS:
        when_imported(name, redirect_tvm)


class _Entry:
    """An `os.DirEntry` that does not show the mirror's own links as links."""

    def __init__(self, folder: Any, name: Any) -> None:
        is_handle = isinstance(folder, int)
        self.name, self.path = name, name if is_handle else os.path.join(folder, name)
        self._place = os.path.join(_readlink(f"/proc/self/fd/{folder}"), name) if is_handle else self.path

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._place, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return self.stat(False).st_ino

    def is_symlink(self) -> bool:
        return os.path.islink(self._place)

    def is_junction(self) -> bool:
        return False

    def is_dir(self, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self._place) and (follow_symlinks or not self.is_symlink())

    def is_file(self, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self._place) and (follow_symlinks or not self.is_symlink())


class _Entries:
    def __init__(self, path: Any = None) -> None:
        folder = "." if path is None else path
        self._entries = iter([_Entry(folder, name) for name in os.listdir(folder)])

    def __iter__(self) -> _Entries:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def close(self, *_: object) -> None:
        self._entries = iter(())

    __enter__, __exit__ = __iter__, close


def when_imported(name: str, action: Callable[[Any], None]) -> None:
    """Act on a module once it is loaded. Importing it early would skip what a script sets up before."""
    if name in sys.modules:
        action(sys.modules[name])
        return

    class Finder:
        def find_spec(self, wanted: str, path: Any, target: Any = None) -> Any:
            if wanted != name:
                return None
            sys.meta_path.remove(self)
            finders = (finder.find_spec(name, path) for finder in sys.meta_path)
            spec: Any = next(filter(None, finders), None)
            if spec is None:
                sys.meta_path.insert(0, self)
            elif isinstance(spec.loader, importlib.machinery.SourceFileLoader):
                execute = spec.loader.exec_module
                spec.loader.exec_module = lambda module: (execute(module), action(module))  # type: ignore
            return spec

    sys.meta_path.insert(0, Finder())


def _call(original: Any, parameters: dict[str, Locate | None], *arguments: Any, **options: Any) -> Any:
    given = list(arguments)
    for position, (name, locate) in enumerate(parameters.items()):
        folder = options.get(f"{name}_dir_fd", options.get("dir_fd"))
        if locate and position < len(given):
            given[position] = _moved(given[position], locate, folder)
        elif locate and name in options:
            options[name] = _moved(options[name], locate, folder)
    return original(*given, **options)


def _moved(path: Any, locate: Locate, folder: int | None = None) -> Any:
    if not isinstance(path, (str, bytes, os.PathLike)) or not os.fspath(path):
        return path
    start = "" if folder is None else _readlink(f"/proc/self/fd/{folder}")
    absolute = "/" + os.path.abspath(os.path.join(start, os.fsdecode(path))).lstrip("/")
    place = locate(absolute)
    if place == absolute:
        return path
    return os.fsencode(place) if isinstance(path, bytes) else place


def _substitute(module: Any, name: str, replacement: Any) -> None:
    """Also where the standard library has kept a reference of its own."""
    original = getattr(module, name)
    functools.update_wrapper(replacement, original)
    holders = [module, builtins, *map(sys.modules.get, ("tokenize", "tarfile", "bz2"))]
    holders.append(getattr(sys.modules.get("pathlib"), "_NormalAccessor", None))
    for holder in filter(None, holders):
        for alias in [alias for alias, value in vars(holder).items() if value is original]:
            setattr(holder, alias, replacement)
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in able:
            able.add(replacement)


def _redirect_commands(mirror: Mirror) -> None:
    """`export_library` has a compiler write the file, which it names after `-o`."""
    start = subprocess.Popen.__init__

    def moved(before: Any, word: Any) -> Any:
        if before == "-o":
            return _moved(word, mirror.for_writing)
        is_path = isinstance(word, (str, os.PathLike)) and os.path.isabs(word) and os.path.isfile(word)
        return _moved(word, mirror.for_reading) if is_path else word

    def redirected(self: Any, args: Any, *rest: Any, **options: Any) -> None:
        if options.get("cwd"):
            options["cwd"] = _moved(options["cwd"], mirror.for_writing)
        elif isinstance(args, (list, tuple)):
            args = [*args[:1], *map(moved, args, args[1:])]
        start(self, args, *rest, **options)

    subprocess.Popen.__init__ = redirected  # type: ignore[method-assign]
