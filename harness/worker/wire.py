"""Messages of JSON values and arrays: one line of JSON, then the bytes of each array in it."""

from __future__ import annotations

import io
import json
from typing import IO, Any, Iterator

import numpy as np

GREETING = b"relayfuzz worker\n"  # what precedes it is a wrapper script's own output
# Where ml_dtypes has not taught NumPy bfloat16, its bits travel under this dtype.
BFLOAT16_BITS = np.dtype([("bfloat16", "uint16")])


def write(stream: IO[bytes], message: Any) -> None:
    arrays: list[np.ndarray] = []

    def describe(array: np.ndarray) -> dict[str, Any]:
        arrays.append(array)
        name = "bfloat16" if array.dtype == BFLOAT16_BITS else array.dtype.name
        return {"@array": name, "shape": array.shape}

    stream.write(json.dumps(message, default=describe).encode() + b"\n")
    for array in arrays:
        stream.write(array.tobytes())
    stream.flush()


def read(stream: IO[bytes]) -> Any:
    """The next message. Raises `EOFError` if the stream ends before it does."""

    def load(fields: dict[str, Any]) -> Any:
        if "@array" not in fields:
            return fields
        name = fields["@array"]
        dtype = np.sctypeDict.get(name, BFLOAT16_BITS) if name == "bfloat16" else name
        array = np.empty(fields["shape"], dtype)
        content = stream.read(array.nbytes)
        if len(content) < array.nbytes:
            raise EOFError
        return np.frombuffer(content, array.dtype).reshape(array.shape)

    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return json.loads(line, object_hook=load)


def read_all(stream: IO[bytes]) -> Iterator[Any]:
    """Every whole message. The writer may have died in the middle of the last."""
    while True:
        try:
            yield read(stream)
        except EOFError:
            return


def dumps(message: Any) -> bytes:
    stream = io.BytesIO()
    write(stream, message)
    return stream.getvalue()


def loads(content: bytes) -> Any:
    return read(io.BytesIO(content))
