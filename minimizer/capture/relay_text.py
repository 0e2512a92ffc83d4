"""Looks for a failure in a file of Relay text, which names no executor and no level."""

import re
from dataclasses import replace

import numpy as np

from harness.outcome import Outcome
from minimizer.capture.cases import with_inputs
from minimizer.capture.faults import Captured
from minimizer.examiner import Examiner
from oracles.verdict import Failure
from program.case import PLAIN_EXECUTORS, Case, Config, Value, can_execute
from program.editing import Editor
from program.estimate import VALUES_ONLY
from program.evaluator import evaluate
from program.ir import Program
from program.operators.spec import literal
from program.script import Phase

_RELAY_TEXT = re.compile(r"\A\s*#\[version\b|^(def @\w|fn ?\(%)", re.M)
_HEADER = '#[version = "0.0.5"]\n'
_LEVELS = (3, 2, 4, 1, 0)  # the most used first


def is_relay_text(text: str) -> bool:
    return _RELAY_TEXT.search(text) is not None


def parsing(text: str) -> str:
    """Source that binds `mod` to the module."""
    if not re.search(r"^\s*#\[version", text, re.M):
        text = _HEADER + re.sub(r"\A\s*fn ?\(", "def @main(", text)
    quoted = literal(text) if '"""' in text or "\\" in text else f'"""\n{text.strip()}\n"""'
    # Older builds have the parser in `tvm.parser` alone.
    return f'mod = (relay if hasattr(relay, "parse") else tvm.parser).parse({quoted})'


def script(text: str) -> str:
    return f"import tvm\nfrom tvm import relay\n\n{parsing(text)}\n"


def parse(text: str, examiner: Examiner) -> Outcome:
    return examiner.worker.execute([(Phase.CONSTRUCT, parsing(text))], lift="all")


def find_failing_config(program: Program, examiner: Examiner) -> Captured | None:
    case = with_inputs(Case(program), examiner)
    generator = np.random.default_rng(0)
    varied = replace(case, inputs={name: _varied(value, generator) for name, value in case.inputs.items()})
    case = case if evaluate(varied, VALUES_ONLY).undefined else varied
    editor = Editor()
    editor.result = editor.add_value(np.ones(2, "float32"), constant=False)
    trivial = editor.finish()
    # The sizes of dynamic dimensions are guesses, and no guess can be made for a function or a data type.
    runs = all(value is not None for value in case.inputs.values())
    for level in _LEVELS:
        for executor in (name for name in PLAIN_EXECUTORS if can_execute(name, case.program)):
            config = Config(executor, level, runs=runs)
            result = examiner.examine(case, config)
            # A config under which every program fails says nothing about this one.
            if isinstance(result, Failure) and examiner.passes(trivial, config):
                return Captured(replace(case, configs=(config,)), result)
    return None


def _varied(like: Value, generator: np.random.Generator) -> Value:
    if isinstance(like, tuple):
        return tuple(_varied(field, generator) for field in like)
    if like is None:
        return None
    drawn = (
        generator.uniform(-2, 2, like.shape)
        if like.dtype.kind == "f"
        else generator.integers(0, 5, like.shape)
    )
    return np.asarray(drawn).astype(like.dtype)
