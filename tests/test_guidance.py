"""Coverage, the corpus, mutation and seeds."""

import contextlib
import itertools
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from corpus.store import Reader
from generators.aim import Aim
from generators.cases import numbered_case
from generators.mutation import mutate
from generators.programs import Vocabulary
from harness.blocks import block_file
from harness.client import Worker
from harness.outcome import Status
from harness.self_test import SIMPLEST_CASE
from program.case import Config
from program.choices import Choices
from program.evaluator import evaluate
from program.operators.spec import Undefined
from program.script import Phase, Script
from tests.building import chain
from tests.campaigns import findings, fuzz_until, planted
from tests.commands import assert_refused, run

AIM = ["--dtypes", "float32", "--executors", "graph", "--opt-levels", "1"]
MODEL = """
import numpy as np
import tvm
from tvm import relay

x = relay.var("customer_secret", shape=(64, 512))
hidden = relay.tanh(relay.nn.dense(x, relay.const(np.ones((256, 512), "float32") / 512)))
relay.build(tvm.IRModule.from_expr(relay.sigmoid(hidden)), target="llvm")
open("left-behind", "w").close()
"""


def test_new_code_is_noticed_once_and_changes_no_outcome():
    with Worker() as worker:
        worker.blocks = str(block_file(worker.build.library))
        first, again = (worker.run(SIMPLEST_CASE, Config()) for _ in range(2))
        other = worker.run(chain([[1, 2]], "float32", "nn.softmax"), Config("vm"))
        assert list(first.result) == list(again.result) == [2, 4]
        assert first.points.size > other.points.size > 2000 > (again.points >> 31 == 0).sum()
        assert not set(first.points) & set(other.points)
        assert (again.points >> 31).sum() > 100  # lines of Python
        trap = worker.execute([(Phase.RUN, f"os.kill(os.getpid(), {int(signal.SIGTRAP)})")])
        assert (trap.status, trap.signal) == (Status.SIGNAL, "SIGTRAP")


def test_mutants_are_defined_and_well_typed(worker):
    parents = [numbered_case(5, number, Aim()) for number in range(41)]
    mutants = []
    for number, pair in enumerate(itertools.pairwise(parents)):
        with contextlib.suppress(Undefined):
            mutants.append((pair[0], mutate(Choices.seeded(number), *pair, Vocabulary())))
    assert sum(Script(a).module.lines != Script(b).module.lines for a, b in mutants) > 20
    assert all(evaluate(mutant).is_defined for _, mutant in mutants)
    scripts = [Script(mutant) for _, mutant in mutants]
    typed = [worker.execute(script.typed_module(), script.arrays.large).status for script in scripts]
    assert typed.count(Status.OK) >= 0.9 * len(typed)


@pytest.mark.xdist_group("casts")
def test_a_campaign_keeps_a_corpus_that_replays_and_rechecks_its_findings(cast_campaign):
    out = cast_campaign[0]
    assert "kept cases" in run("relayfuzz", "status", out).stdout
    with Reader(out) as store:
        kept, points = len(store.case_numbers()), store.points()
    assert len(set(points)) == points.size > 50_000
    replayed = run("relayfuzz", "replay", out, "--corpus", "--jobs", "1")
    assert replayed.returncode == 0
    assert replayed.stderr.startswith("Testing TVM 0.19.0")
    assert f" of {kept} cases" in replayed.stdout
    listed = run("relayfuzz", "replay", out, "--jobs", "1").stdout
    assert listed.split()[:3] == [findings(out)[0]["id"], "still", "fails"]


def test_where_breakpoints_are_taken_it_says_so_and_goes_on(tmp_path):
    python = planted(tmp_path, "import signal\nsignal.signal(signal.SIGTRAP, print)")
    _, said = fuzz_until(tmp_path / "out", "--ops", "abs", *AIM, "--python", python, programs=3)
    assert said.count("Coverage guidance is off, since another tool") == 1


def test_seeds_are_cut_to_size_and_their_folder_stays_as_it_is(tmp_path):
    seeds, out = tmp_path / "seeds", tmp_path / "out"
    seeds.mkdir()
    assert_refused(run("relayfuzz", "fuzz", "--out", out, "--seeds", seeds), 2, "holds no file")
    (seeds / "a_text.relay").write_text("def @main(%x: Tensor[(3), float32]) { tanh(tanh(%x)) }")
    (seeds / "b_notes.txt").write_text("Nothing but words.")
    (seeds / "model.py").write_text(MODEL)
    aim = ["--ops", "nn.dense,tanh,sigmoid", *AIM, "--no-guidance"]
    _, said = fuzz_until(out, "--seeds", seeds, *aim, programs=20, counted="mutants")
    assert "b_notes.txt is skipped" in said
    assert sorted(os.listdir(seeds)) == ["a_text.relay", "b_notes.txt", "model.py"]
    with Reader(out) as store:
        text, model = map(store.case, store.case_numbers("seed"))
    assert (text.program.operators, model.program.operators) == (
        ["tanh"] * 2,
        ["nn.dense", "tanh", "sigmoid"],
    )
    assert list(model.inputs) == ["x"]
    assert model.inputs["x"].size <= 256


def test_of_the_current_wheel_only_tvms_own_code_has_blocks(relax_python):
    (library,) = Path(relax_python).parent.parent.glob("lib/*/site-packages/tvm/lib/libtvm_compiler.so")
    blocks = np.fromfile(block_file(str(library)), np.uint32)
    with open(library, "rb") as file:
        elf = ELFFile(file)
        symbols = (each for each in elf.get_section_by_name(".dynsym").iter_symbols() if each["st_value"])
        ours = [s["st_value"] for s in symbols if s["st_info"].type == "STT_FUNC" and "3tvm" in s.name]
        size = elf.get_section_by_name(".text")["sh_size"]
    assert len(ours) > 1000 and np.isin(ours, blocks).mean() > 0.95
    assert max(ours) < blocks.max() < blocks.min() + size / 2


def test_a_campaign_on_the_current_wheel_is_guided(tmp_path, relax_python):
    _, said = fuzz_until(
        tmp_path, "--python", "relax", "--ops", "abs", "--dtypes", "float32", counted="points"
    )
    assert "guidance is off" not in said
    with Reader(tmp_path) as store:
        assert store.case_numbers() and store.points().size > 20_000
