"""Writes the reproducer and the report of a reduced script."""

import ast
import hashlib
import re
import sys
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from harness.client import Worker
from minimizer import titles, wording
from minimizer.report import Report
from minimizer.reproducer import Reproducer, pattern, watchdog
from minimizer.script import syntax
from minimizer.script.belongings import without_folders
from minimizer.script.examiner import Sighting
from minimizer.script.layout import render
from minimizer.script.symptom import Origin
from minimizer.script.syntax import walk
from oracles.signature import FailureKind
from oracles.tvm_text import parse_error
from oracles.verdict import Failure
from program.dialect import DIALECTS
from program.script import Phase

_NO_DOWNLOADS = 'os.environ["TOPHUB_LOCATION"] = "NONE"  # no download of tuning logs'
_DOWNLOADS = re.compile(
    r"relay\.(.*\.)?(build|optimize|compile|create_executor|VMCompiler)$|autotvm|extract_tasks"
)
_OPERATOR = re.compile(
    r"tvm\.(?:(?:relay|topi)\.(?:op\.)?|(?=relax\.op\.))"
    r"((?:relax\.op\.)?(?:(?:nn|image|vision|qnn|random)\.)?(?:op\.)?[a-z]\w*)"
)
_NO_OPERATORS = re.compile(r"var|const|build|optimize|create_executor|bind|fromtext|parse\w*|\w+_param_dict")
_PASS = re.compile(r"tvm\.(?:\w+\.)+transform\.(?!InferType|PassContext|Sequential)([A-Z]\w*)")
_TARGET = re.compile(r"(llvm|c|cuda|opencl|metal|vulkan|rocm|nvptx|webgpu|hexagon)( -.*)?")
_LABELS = {"auto_scheduler": "tune:auto_scheduler", "autotvm": "tune:autotvm"}
_LABELS |= {name: dialect.label for name, dialect in DIALECTS.items()}
_LABELS |= {"topi": "topi", "script": "tir"}


def lines_of_code(source: str) -> int:
    return sum(bool(line.strip()) and not line.lstrip().startswith("#") for line in source.splitlines())


def reproducer(
    source: str, arrays: Mapping[str, np.ndarray], kind: str, worker: Worker, prelude: str = ""
) -> Reproducer:
    tree = without_folders(ast.parse(source))
    needed = [node for node in ast.parse(prelude).body if isinstance(node, syntax.IMPORTS)]
    check = re.sub(r"^import .*\n+", "", prelude, flags=re.M)
    guard = watchdog(kind, worker)
    downloads = any(map(_DOWNLOADS.search, _calls(tree))) and "TOPHUB_LOCATION" not in source
    leading = next((n for n, node in enumerate(tree.body) if not isinstance(node, syntax.IMPORTS)), 0)
    imports = tree.body[:leading] + needed + ast.parse("import os" * bool(guard or downloads)).body
    groups = _grouped(imports)
    body = render(ast.Module(tree.body[leading:], []))
    gap = "\n" * isinstance(tree.body[leading] if tree.body else None, syntax.DEFINITIONS)
    blocks = [groups[0], groups[1], _NO_DOWNLOADS * downloads, groups[2], guard, check, gap + body]
    return Reproducer("\n\n".join(filter(None, blocks)).lstrip("\n"), arrays)


def _grouped(imports: list[ast.stmt]) -> list[str]:
    """Future, standard and other imports, with one line for each module."""
    members: dict[tuple[str, str], set[str]] = {}
    for statement in walk(imports, syntax.IMPORTS):
        for alias in statement.names:
            alone = syntax.changed(statement, names=[alias])
            [package], line, member = syntax.packages(alone), ast.unparse(alone), ast.unparse(alias)
            if isinstance(statement, ast.ImportFrom) and member != "*":
                members.setdefault((package, line.removesuffix(f" {member}")), set()).add(member)
            else:
                members[package, line] = set()
    groups: list[list[str]] = [[], [], []]
    for (package, start), names in members.items():
        lines = groups[0 if package == "__future__" else 1 if package in sys.stdlib_module_names else 2]
        lines.append(f"{start} {', '.join(sorted(names))}".strip())
    return ["\n".join(sorted(lines, key=lambda line: line.startswith("from"))) for lines in groups]


def _calls(tree: ast.AST) -> list[str]:
    """The full name of each call into TVM, operands first."""
    meanings = {name: syntax.imported(tree)[name] for name in syntax.tvm_names(tree)}
    calls = sorted(walk(tree, ast.Call), key=lambda call: (call.end_lineno, call.end_col_offset))
    parts = (syntax.callee(call).partition(".") for call in calls)
    return [meanings[head] + dot + rest for head, dot, rest in parts if head in meanings and "(" not in rest]


def report(script: Reproducer, sighting: Sighting, worker: Worker, notes: list[str]) -> Report:
    tree, symptom = ast.parse(script.source), sighting.symptom
    signature, calls = symptom.signature, _calls(tree)
    names = (re.sub(r"\bop\.", "", found[1]) for found in map(_OPERATOR.fullmatch, calls) if found)
    operators = tuple(name for name in names if not _NO_OPERATORS.fullmatch(name))
    phases = {Origin.COMPILING: Phase.COMPILE, Origin.RUNNING: Phase.RUN}
    failure = Failure(signature, replace(sighting.outcome, phase=phases.get(symptom.origin, "")))
    actual, output = wording.actual_behavior(failure, worker.settings.timeout, worker.settings.memory)
    expected, what = "The script should run to its end.", _subject(tree, calls, operators)
    title, shown = titles.title(what, failure, None), pattern(signature, sighting.outcome)
    if symptom.origin is Origin.SCRIPT:
        actual = "The script fails on what TVM gave it:"
    if signature.kind == FailureKind.MISMATCH:
        expected, actual = "The script's own check should hold.", "The check fails:"
        title, shown = f"{what} fails the script's check of its result", re.escape(signature.check)
        if not parse_error(sighting.outcome.log).python:
            shown = r"\s+".join(re.findall("[A-Za-z]+", sighting.outcome.log.strip().rpartition("\n")[2])[:1])
    identity = [signature.check, signature.site] + [symptom.detail, what] * (not signature.names_cause)
    tools = {signature.site} if signature.kind == FailureKind.INVALID_CODE else set()
    texts = (str(node.value) for node in walk(tree, ast.Constant))
    return Report(
        id=f"{signature.kind}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}",
        title=title,
        kind=str(signature.kind),
        pattern=shown,
        reproducer=script,
        build=worker.build,
        expected=expected,
        actual=actual,
        output=output,
        notes=tuple(notes),
        operators=operators,
        target=next(filter(_TARGET.fullmatch, texts), "llvm"),
        requires=tuple(sorted({*syntax.packages(tree), *tools} - {"tvm", "numpy", *sys.stdlib_module_names})),
        label=next((label for part, label in _LABELS.items() if f"tvm.{part}" in " ".join(calls)), "te"),
    )


def _subject(tree: ast.Module, calls: list[str], operators: tuple[str, ...]) -> str:
    """Such as `te.compute with split and vectorize`, or `nn.dense with FoldConstant`."""
    what = " → ".join(list(dict.fromkeys(operators))[:4])
    if not what:
        is_te = "tvm.te.compute" in calls
        last = calls[-1].removeprefix("tvm.") if calls else "a script"
        what = "a TVMScript function" if syntax.parsed_by_tvm(tree) else "te.compute" if is_te else last
    scheduling = syntax.schedule_steps(tree)
    steps = (node for node in walk(tree, ast.Expr | ast.Assign) if node in scheduling)
    primitives = (syntax.callee(step.value).rpartition(".")[2] for step in steps)
    used = [name for name in dict.fromkeys(primitives) if name and not name.startswith("get_")]
    passes = dict.fromkeys(found[1] for found in map(_PASS.fullmatch, calls) if found)
    used += [name for name in passes if not what.endswith(name)]
    return f"{what} with {' and '.join(used[:3])}" if used else what
