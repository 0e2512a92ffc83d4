"""Times each command on a copy of a Relay campaign, and again with 1,000 findings and 100,000 cases.

Those that run TVM on each finding or case get 1 of each, and then 30 findings and 100 cases.

python -m benchmarks.commands DIR [--relax PY]
"""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.measuring import BIN
from corpus.store import Reader, Writer
from fuzzer.dashboard import card, write_dashboard
from fuzzer.finding import Finding
from fuzzer.guide import Guide
from fuzzer.ledger import Ledger

_CRASH = Path(__file__).parent.parent / "examples" / "crash.py"
_LONG_CRASH = """
import tvm
from tvm import relay

net = relay.var("x", shape=(1, 8, 16, 16))
for layer in range(100):
    net = relay.nn.conv2d(net, relay.var(f"w{layer}", shape=(8, 8, 3, 3)), padding=(1, 1))
    net = relay.nn.relu(net + relay.var(f"b{layer}", shape=(8, 1, 1)))
    if layer == 60:
        net = relay.cast(relay.sign(relay.cast(net, "uint8")), "float32")
relay.build(tvm.IRModule.from_expr(net), target="llvm")
"""


def add_finding(store: Writer, finding: Finding) -> None:
    store.save_finding(finding.report.summary(), card(finding), finding.run)
    store.save_learning(finding.id, 1, finding)
    store.write_folder(finding.id, finding.report.files())


def copy_part(source: Path, copy: Path, findings: int, cases: int) -> None:
    with Reader(source) as whole, Writer(copy) as part:
        for name in ("tvm", "dialect", "run", "seed"):
            part.set_fact(name, whole.fact(name))
        part.set_counters(whole.counters())
        for finding in [each for each in whole.findings() if not each.report.duplicate_of][:findings]:
            add_finding(part, finding)
        for number in whole.case_numbers()[:cases]:
            part.add_case(whole.case(number), np.array([number], np.uint32), "exploring")
        part.commit()
        print(f"\n{len(part.listing()):,} findings and {len(part.case_numbers()):,} cases")


def blow_up(store: Writer, findings: int, cases: int) -> None:
    real = list(store.findings())
    for number in range(len(real), findings):
        finding = real[number % len(real)]
        name = f"{finding.report.kind}-{number:08x}"
        detours = tuple(replace(detour, finding=name) for detour in finding.detours)
        add_finding(
            store, replace(finding, id=name, report=replace(finding.report, id=name), detours=detours)
        )
    small = min((finding.case for finding in real), key=lambda c: len(c.program.nodes))
    for number in range(len(store.case_numbers()), cases):
        store.add_case(small, np.array([number], np.uint32), "exploring")
    store.commit()


def timed(name: str, step: Callable[[], object]) -> None:
    began = time.monotonic()
    step()
    print(f"{time.monotonic() - began:6.2f} s  {name}", flush=True)


def run(line: str, folder: Path, *options: str) -> None:
    command = [BIN / "relayfuzz", *line.split(), *options]
    timed(line, lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))


def resume(campaign: Path) -> None:
    with subprocess.Popen(
        [BIN / "relayfuzz", "fuzz", "--out", campaign], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as process:
        timed(
            "fuzz, until it says that it resumes", lambda: any(b"Resuming" in line for line in process.stderr)
        )
        process.kill()


def time_campaign(campaign: Path, size: str) -> None:
    with Writer(campaign) as store:
        print(f"\n{len(store.listing()):,} findings and {len(store.case_numbers()):,} cases")
        name = store.listing()[0][0]["id"]
        timed("writing the dashboard", lambda: write_dashboard(store))
        timed("loading the store for a resume", lambda: (Ledger(store, (), None), Guide(store, "")))
    for line in (
        *("status c", "findings c", "findings c --json", f"show c {name}", f"mark c {name} --ignored"),
        *(f"issue c {name} --repo apache/tvm", "export known c", f"export pytest c --out tests-{size}"),
    ):
        run(line, campaign.parent)
    resume(campaign)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--relax", default="relax", help="The TVM that `upstream` gets.")
def main(folder: Path, relax: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        error = 'File "model.py", line 1, in build\n    relay.build(mod)\nTVMError: CUDA is not enabled\n'
        (scratch / "short.log").write_text(error)
        (scratch / "long.log").write_text("Compiling a layer\n" * 500_000 + error)
        shutil.copy(_CRASH, scratch / "16-calls.py")
        (scratch / "303-calls.py").write_text(_LONG_CRASH)
        for line in (
            *("--help", "doctor", "operators", "toolchain list", "explain short.log", "explain long.log"),
            *("generate --out few --count 1", "generate --out many --count 1000"),
            *("minimize 16-calls.py", "minimize 303-calls.py"),
        ):
            run(line, scratch)
        for name, sizes in {"one": (1, 1), "some": (30, 100)}.items():
            copy_part(folder, scratch / name, *sizes)
            run(f"replay {name}", scratch)
            run(f"replay {name} --corpus", scratch)
            run(f"upstream {name}", scratch, "--python", relax)
        campaign = shutil.copytree(folder, scratch / "c")
        time_campaign(campaign, "small")
        with Writer(campaign) as store:
            blow_up(store, 1000, 100_000)
        time_campaign(campaign, "large")


if __name__ == "__main__":
    main()
