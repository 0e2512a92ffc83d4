"""A campaign's folder: one SQLite file with one writer, and a folder for each finding."""

import contextlib
import fcntl
import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any, Self

import numpy as np

from corpus.folders import write_files
from corpus.marks import Mark
from harness.worker import wire
from program.serial import from_plain, to_plain

FORMAT_VERSION = 1
_DATABASE = "campaign.sqlite"
_LARGEST_ERROR_LOG = 1 << 20
_HISTORY_ROWS = 300
_PATIENCE = 60  # seconds of waiting for the other writer


class StoreError(Exception):
    """The folder cannot be used. The message names the cause."""


def holds_campaign(folder: Path) -> bool:
    return (folder / _DATABASE).exists()


def check_usable(folder: Path) -> None:
    """Refuse, without touching anything, a folder that holds anything but a campaign at rest."""
    try:
        if holds_campaign(folder):
            Reader(folder).close()
            os.close(_lock(folder))
        elif folder.exists() and (entry := next(folder.iterdir(), None)):
            raise StoreError(f"{folder} holds other files, such as {entry.name}. Name a new or empty folder.")
        elif not (
            parent := next((each for each in folder.absolute().parents if each.exists()), Path("/"))
        ).is_dir():
            raise StoreError(f"{folder} cannot be written: {parent} is a file.")
    except OSError as error:
        raise StoreError(f"{folder} cannot be read: {error.strerror}.") from error


def counted(counters: Mapping[str, float], prefix: str) -> dict[str, float]:
    """The counters whose first word is `prefix`, such as `seconds`, by the rest of their names."""
    start = f"{prefix} "
    return {name.removeprefix(start): value for name, value in counters.items() if name.startswith(start)}


def _lock(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        os.close(descriptor)
        raise StoreError(f"Another campaign is running in {folder}.") from error
    return descriptor


class Reader:
    """Reads a campaign, also one that is running."""

    def __init__(self, folder: Path, mode: str = "ro") -> None:
        self.folder = folder
        if mode == "ro" and not (folder / _DATABASE).is_file():
            raise StoreError(f"{folder} holds no campaign. Start one with `relayfuzz fuzz --out`.")
        try:
            self._db = sqlite3.connect(
                f"{(folder / _DATABASE).absolute().as_uri()}?mode={mode}", timeout=_PATIENCE, uri=True
            )
            (self._version,) = self._db.execute("PRAGMA user_version").fetchone()
            (self._tables,) = self._db.execute("SELECT count(*) FROM sqlite_master").fetchone()
        except sqlite3.Error as error:
            raise StoreError(f"{folder / _DATABASE} cannot be opened: {error}.") from error
        if self._version > FORMAT_VERSION:
            raise StoreError(f"{folder} was written by a newer relayfuzz (format {self._version}). Upgrade.")
        if self._tables and not self._version:
            raise StoreError(f"{folder / _DATABASE} was not written by relayfuzz.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def fact(self, name: str) -> Any:
        found = self._select("SELECT json FROM facts WHERE name = ?", name)
        return json.loads(found[0][0]) if found else None

    def counters(self) -> dict[str, float]:
        return dict(self._select("SELECT name, value FROM counters"))

    def listing(self) -> list[tuple[dict[str, Any], int, int]]:
        """Each finding's `finding.json`, hits and run."""
        found = self._select(
            "SELECT summary, hits, run FROM findings JOIN learning USING (id) ORDER BY findings.rowid"
        )
        return [(json.loads(summary), hits, run) for summary, hits, run in found]

    def cards(self) -> dict[str, Any]:
        return {name: json.loads(card) for name, card in self._select("SELECT id, card FROM findings")}

    def marks(self) -> dict[str, Mark]:
        return {name: Mark(state, note) for name, state, note in self._select("SELECT * FROM marks")}

    def history(self) -> list[Any]:
        return self._select("SELECT * FROM history ORDER BY rowid")

    def count_pending(self) -> int:
        return sum(count for (count,) in self._select("SELECT count(*) FROM pending"))

    def findings(self) -> Iterator[Any]:
        return (
            _load(content)
            for (content,) in self._select(
                "SELECT content FROM findings JOIN learning USING (id) ORDER BY findings.rowid"
            )
        )

    def pending(self) -> dict[int, Any]:
        return {
            number: _load(content) for number, content in self._select("SELECT number, content FROM pending")
        }

    def case_numbers(self, origin: str = "%") -> list[int]:
        found = self._select("SELECT number FROM cases WHERE origin LIKE ?", origin)
        return sorted(number for (number,) in found)

    def case(self, number: int) -> Any:
        ((content,),) = self._select("SELECT content FROM cases WHERE number = ?", number)
        return _load(zlib.decompress(content))

    def points(self) -> np.ndarray:
        return np.frombuffer(
            b"".join(points for (points,) in self._select("SELECT points FROM reached")), np.uint32
        )

    def _select(self, query: str, *parameters: Any) -> list[Any]:
        # A campaign that was killed in its first moment has no tables yet.
        return self._db.execute(query, parameters).fetchall() if self._tables else []


class Writer(Reader):
    """The one writer. Nothing lasts until `commit`."""

    def __init__(self, folder: Path) -> None:
        check_usable(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = _lock(folder)
            (folder / _DATABASE).open("ab").close()
        except OSError as error:
            raise StoreError(f"{folder} cannot be written: {error.strerror}.") from error
        super().__init__(folder, "rw")
        # With a write-ahead log, readers never wait and a commit needs no wait for the disk.
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        if not self._tables:
            schema = resources.files("corpus").joinpath("schema.sql").read_text()
            self._db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT")
            self._tables = True

    def close(self) -> None:
        super().close()
        os.close(self._lock)

    def commit(self) -> None:
        self._db.commit()

    def set_fact(self, name: str, value: Any) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def set_counters(self, counters: Mapping[str, float]) -> None:
        self._db.executemany("REPLACE INTO counters VALUES (?, ?)", counters.items())

    def add_pending(self, content: Any) -> int:
        return self._db.execute("INSERT INTO pending (content) VALUES (?)", (_dump(content),)).lastrowid or 0

    def remove_pending(self, number: int) -> None:
        self._db.execute("DELETE FROM pending WHERE number = ?", (number,))

    def add_case(self, content: Any, points: np.ndarray, origin: str) -> int:
        self._db.execute("INSERT INTO reached VALUES (?)", (points.tobytes(),))
        packed = zlib.compress(_dump(content), 1)
        return (
            self._db.execute("INSERT INTO cases (origin, content) VALUES (?, ?)", (origin, packed)).lastrowid
            or 0
        )

    def forget_points(self) -> None:
        self._db.execute("DELETE FROM reached")

    def save_finding(self, summary: Mapping[str, Any], card: Any, run: int) -> None:
        self._db.execute(
            "INSERT INTO findings VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
            " SET summary = excluded.summary, run = excluded.run, card = excluded.card",
            (summary["id"], json.dumps(summary), run, json.dumps(card)),
        )

    def save_learning(self, finding_id: str, hits: int, content: Any) -> None:
        self._db.execute("REPLACE INTO learning VALUES (?, ?, ?)", (finding_id, hits, _dump(content)))

    def set_mark(self, finding_id: str, mark: Mark | None) -> None:
        _set_mark(self._db, finding_id, mark)

    def add_history(self, *row: float) -> None:
        self._db.execute("INSERT INTO history VALUES (?, ?, ?, ?)", row)
        if len(rows := self._select("SELECT rowid, seconds FROM history ORDER BY rowid")) > 2 * _HISTORY_ROWS:
            kept = {int(_HISTORY_ROWS * seconds / (row[0] or 1)): number for number, seconds in rows}
            dropped = {number for number, _ in rows}.difference(kept.values())
            self._db.executemany("DELETE FROM history WHERE rowid = ?", zip(dropped))

    def write_folder(self, finding_id: str, files: Mapping[str, bytes]) -> None:
        write_files(self.folder / "findings" / finding_id, files)

    def revise_folder(self, finding_id: str, old: Mapping[str, bytes], new: Mapping[str, bytes]) -> None:
        """A file that the user has edited or taken away is theirs, and stays as it is."""
        folder = self.folder / "findings" / finding_id
        ours = [
            name for name in new if (folder / name).is_file() and (folder / name).read_bytes() == old[name]
        ]
        if ours:
            write_files(folder, {name: new[name] for name in ours})

    def log_error(self, text: str) -> None:
        """Keep a fault of our own for a bug report about relayfuzz."""
        with (self.folder / "errors.log").open("a", encoding="utf-8") as log:
            if log.tell() < _LARGEST_ERROR_LOG:
                log.write(text + "\n")


def set_mark(folder: Path, finding_id: str, mark: Mark | None) -> None:
    """The one thing that is written beside a running campaign, which never holds the lock for long."""
    try:
        with contextlib.closing(sqlite3.connect(folder / _DATABASE, timeout=_PATIENCE)) as database, database:
            _set_mark(database, finding_id, mark)
    except sqlite3.Error as error:
        raise StoreError(f"{folder / _DATABASE} cannot be written: {error}.") from error


def _set_mark(database: sqlite3.Connection, finding_id: str, mark: Mark | None) -> None:
    database.execute("DELETE FROM marks WHERE id = ?", (finding_id,))
    if mark:
        database.execute("INSERT INTO marks VALUES (?, ?, ?)", (finding_id, mark.state, mark.note))


def _dump(content: Any) -> bytes:
    return wire.dumps(to_plain(content))


def _load(content: bytes) -> Any:
    return from_plain(wire.loads(content))
