"""A copy-on-write view of the file system, kept in a scratch folder.

`/a/b` is mirrored at `ROOT/a/b`. At first that is a link to the real thing. A change turns each folder on
the way into a real folder of links, and the file itself into a copy.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import stat
from os import lstat, mkdir, readlink, scandir, symlink, unlink  # as they are before any redirection
from os import open as open_handle
from os import stat as follow

_MOST_LINKS = 500  # in one folder; the rest appear as they are asked for
_SEEDED_ENTRIES, _SEEDED_BYTES = 150, 4 << 20
_NOT_FILES = ("/dev", "/proc", "/sys")


def root_of(scratch: str) -> str:
    return os.path.join(scratch, "mirror")


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder + "/")


class Mirror:
    """Its methods take absolute, normalized paths, whether real or mirrored."""

    def __init__(self, scratch: str) -> None:
        self.scratch, self.root = scratch, root_of(scratch)
        # Folders that lack some links: the real folder, and the names that were already linked.
        self._partial: dict[str, tuple[str, set[str]]] = {}
        self._fill(self.root, "/")

    def seed(self, folder: str) -> str:
        """Copy the nearest small files, so that C code and subprocesses can overwrite them too."""
        top = self.for_writing(folder)
        waiting, entries, room = collections.deque([top]), _SEEDED_ENTRIES, _SEEDED_BYTES
        while waiting and entries > 0:
            parent = waiting.popleft()
            for name in sorted(name for name in _names(parent) if name[0] not in "._")[:entries]:
                entries -= 1
                place = os.path.join(parent, name)
                with contextlib.suppress(OSError):
                    found = lstat(readlink(place))
                    if stat.S_ISDIR(found.st_mode) and not is_within(self.scratch, readlink(place)):
                        if len(_names(place, _SEEDED_ENTRIES + 1)) <= entries:
                            waiting.append(self.for_writing(place))
                            entries -= len(_names(place)) // 2
                    elif stat.S_ISREG(found.st_mode) and found.st_size <= room // 2:
                        room -= found.st_size
                        self.for_writing(place)
        return top

    def for_reading(self, path: str) -> str:
        place = self._walk(path, own=False)
        real = place[len(self.root) :]
        return real if is_within(place, self.root) and _link_target(place) == real else place

    def for_listing(self, path: str) -> str:
        place = self.for_reading(path)
        if place in self._partial:
            for name in _names(self._partial[place][0]):
                self._reveal(place, name)
        return place

    def for_replacing(self, path: str) -> str:
        """Where to make, remove or rename the entry, whose content is not needed."""
        return self._walk(path, own=True)

    def for_writing(self, path: str, keep_content: bool = True) -> str:
        place = self._walk(path, own=True)
        self._own(place, keep_content)
        return place

    def _walk(self, path: str, own: bool) -> str:
        if any(is_within(path, folder) for folder in _NOT_FILES) and not is_within(path, "/dev/shm"):
            return path
        whole = path if is_within(path, self.scratch) else self.root + path.rstrip("/")
        place = self.scratch
        for name in whole[len(place) :].split("/")[1:]:
            if own:
                self._own(place)
            elif _link_target(place) == place[len(self.root) :]:
                return whole[len(self.root) :]  # nothing beneath it has changed
            self._reveal(place, name)
            place = os.path.join(place, name)
        return place

    def _own(self, place: str, keep_content: bool = True) -> None:
        """Replace a link that leads out of the scratch folder by a copy of what it leads to."""
        real = place
        for _ in range(40):  # the kernel's own limit on a chain of links
            target = _link_target(real)
            if target is None or not is_within(real, self.scratch):
                break
            real = os.path.normpath(os.path.join(os.path.dirname(real), target))
        if not is_within(place, self.scratch) or is_within(real, self.scratch):
            return
        try:
            found = follow(real)
        except OSError:
            unlink(place)
            return
        if stat.S_ISDIR(found.st_mode):
            unlink(place)
            self._fill(place, real)
        elif stat.S_ISREG(found.st_mode):
            source = open_handle(real, os.O_RDONLY)
            unlink(place)
            copy = open_handle(place, os.O_WRONLY | os.O_CREAT, stat.S_IMODE(found.st_mode))
            while keep_content and os.sendfile(copy, source, None, 1 << 30):
                pass
            os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns))
            os.close(source)
            os.close(copy)

    def _fill(self, place: str, real: str) -> None:
        mkdir(place)
        names = _names(real, _MOST_LINKS)
        for name in names:
            symlink(os.path.join(real, name), os.path.join(place, name))
        if len(names) in (0, _MOST_LINKS):  # a folder that cannot be listed may still be entered
            self._partial[place] = real, set(names)

    def _reveal(self, folder: str, name: str) -> None:
        real, linked = self._partial.get(folder, ("", {name}))
        if name not in linked:
            linked.add(name)
            with contextlib.suppress(OSError):
                lstat(os.path.join(real, name))
                symlink(os.path.join(real, name), os.path.join(folder, name))


def _names(folder: str, most: int | None = None) -> list[str]:
    try:
        with scandir(folder) as entries:
            return [entry.name for entry in itertools.islice(entries, most)]
    except OSError:
        return []


def _link_target(path: str) -> str | None:
    try:
        return readlink(path)
    except (OSError, ValueError):
        return None
