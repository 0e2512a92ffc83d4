"""The options and value types that commands share."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from harness.interpreters import interpreter_for
from harness.toolchains import ToolchainError


class Refusal(click.ClickException):
    """The command was given something that it cannot use."""

    exit_code = 2


class EnvironmentFault(click.ClickException):
    """The interpreter or its TVM cannot be used."""

    exit_code = 4


def require_empty(folder: Path) -> None:
    if folder.exists() and (entry := next(folder.iterdir(), None)):
        raise Refusal(f"{folder} holds other files, such as {entry.name}. Name a new or empty folder.")


class Quantity(click.ParamType):
    """A positive number with a unit, such as `10m` or `4G`."""

    def __init__(self, name: str, units: dict[str, int], examples: str) -> None:
        self.name, self.units, self.examples = name, units, examples

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        term = rf"(\d+(?:\.\d+)?) ?({'|'.join(sorted(self.units, key=len, reverse=True))})"
        text = str(value).strip().lower()
        total = sum(float(number) * self.units[unit] for number, unit in re.findall(term, text))
        if re.sub(term, "", text).strip() or not 0 < total < 1e15:
            self.fail(f"{value!r} is not a {self.name} such as {self.examples}.", param, ctx)
        return total


class Listed(click.ParamType):
    """Words with commas or spaces between them."""

    name = "list"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, ...]:
        words = tuple(dict.fromkeys(value.replace(",", " ").split()))
        if not words:
            self.fail("the list is empty.", param, ctx)
        return words


class Interpreter(click.ParamType):
    """A Python, a wrapper script, a toolchain's name, or the folder of an environment or a source build."""

    name = "interpreter"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return interpreter_for(str(value))
        except (ToolchainError, OSError) as error:
            fault = EnvironmentFault(str(error))
            # `git bisect run` would take any status below 128 for a verdict on the commit.
            fault.exit_code = 128 if ctx and ctx.params.get("bisect") else fault.exit_code  # type: ignore[misc]
            raise fault from error


INTERPRETER = Interpreter()
DURATION = Quantity("duration", {"s": 1, "": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}, "90s, 10m or 8h")
_BYTES = {
    prefix + suffix: 1 << shift for prefix, shift in (("m", 20), ("g", 30)) for suffix in ("", "b", "ib")
}
SIZE = Quantity("size", _BYTES, "512M or 4G")
FOLDER = click.Path(file_okay=False, path_type=Path)

python_option = click.option(
    "--python",
    type=INTERPRETER,
    metavar="PY",
    envvar="RELAYFUZZ_PYTHON",
    default=sys.executable,
    help="The TVM to test: a toolchain's name, an interpreter, a wrapper script or a source tree.  "
    "[default: RELAYFUZZ_PYTHON, or the TVM that came with relayfuzz]",
)
dialect_option = click.option(
    "--dialect", type=click.Choice(("relay", "relax")), help="[default: what the TVM of --python has]"
)
plugin_option = click.option(
    "--plugin",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    help="A Python file that adds operators, passes or targets. It may be given several times.",
)
known_option = click.option(
    "--known",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Faults that are known already, from `relayfuzz export known`.",
)
timeout_option = click.option(
    "--timeout", type=DURATION, default="60s", show_default=True, help="The limit on one compile or run."
)
memory_option = click.option(
    "--memory", type=SIZE, default="4G", show_default=True, help="The limit on one worker's resident memory."
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Workers at once.  [default: what CPU and memory allow]",
)
