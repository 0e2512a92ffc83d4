"""`relayfuzz toolchain`."""

import contextlib
import shutil
import signal
import sys
from collections.abc import Iterator

import click

from fuzzer.options import INTERPRETER, EnvironmentFault, Refusal
from fuzzer.signals import on_stop
from harness import toolchains
from harness.toolchains import BUNDLED, KNOWN, ToolchainError


@click.group(invoke_without_command=True)
@click.pass_context
def toolchain(context: click.Context) -> None:
    """Create and list environments with other TVMs, whose names --python takes."""
    if context.invoked_subcommand is None:
        context.invoke(list_toolchains)


@toolchain.command("list")
def list_toolchains() -> None:
    """List the toolchains that are here, and those that can be created."""
    created = toolchains.created()
    for name in KNOWN | created:
        if each := created.get(name):
            state = f"TVM {each.version}" if each.python.exists() else "its Python is gone"
        else:
            state = "built in" if name == BUNDLED else "not created"
        summary = KNOWN[name].summary if name in KNOWN else " ".join(created[name].packages)
        click.echo(f"{name:<11} {state:<19} {summary}")


@toolchain.command()
@click.argument("name")
@click.option(
    "--with",
    "packages",
    multiple=True,
    metavar="PACKAGE",
    help="Also install this requirement or wheel. It may be given several times.",
)
@click.option("--base", metavar="PY", help="The Python to build on.  [default: that of relayfuzz]")
@click.option("--force", is_flag=True, help="Replace it if it is there, as for a newer release.")
def create(name: str, packages: tuple[str, ...], base: str | None, force: bool) -> None:
    """Install a TVM with pip, and print its interpreter.

    NAME is one of `relayfuzz toolchain list`, or your own name for the TVM that --with gives.
    """
    if not toolchains.is_name(name):
        raise Refusal(f"{name!r} cannot be a name. Use letters, digits, dots and dashes.")
    if name not in KNOWN and not packages:
        raise Refusal(f"No toolchain is called {name}. Take one of {', '.join(KNOWN)}, or add --with WHEEL.")
    if base and not shutil.which(base):
        raise Refusal(f"--base: {base} is not a program that can be run.")
    wanted = [*(KNOWN[name].packages if name in KNOWN else ()), *packages]
    click.echo(f"Setting up {name}: {' '.join(wanted)}", err=True)
    on_stop(signal.default_int_handler)
    with _explained("Nothing has changed."):
        made, is_new = toolchains.create(name, wanted, base or sys.executable, force or bool(base))
    state = "is ready" if is_new else "is there already"
    click.echo(f"TVM {made.version} {state}. Test it with --python {name}", err=True)
    click.echo(made.python)


@toolchain.command()
@click.argument("python", metavar="NAME", type=INTERPRETER)
def path(python: str) -> None:
    """Print a toolchain's interpreter, to run a reproducer with."""
    if not shutil.which(python):
        raise Refusal(f"No toolchain is called {python}. See `relayfuzz toolchain list`.")
    click.echo(python)


@toolchain.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete a toolchain that was created."""
    if name not in toolchains.created():
        raise Refusal(f"No toolchain called {name} was created. See `relayfuzz toolchain list`.")
    with _explained(""):
        toolchains.remove(name)


@contextlib.contextmanager
def _explained(reassurance: str) -> Iterator[None]:
    try:
        yield
    except ToolchainError as error:
        raise EnvironmentFault(f"{error}\n{reassurance}") from error
    except OSError as error:
        raise EnvironmentFault(f"{error}. RELAYFUZZ_TOOLCHAINS names the folder to use.") from error
    except KeyboardInterrupt as error:
        raise click.ClickException(f"Interrupted. {reassurance}") from error
