"""Folds what a script was started with into its text: arguments, the choice of a test, and random seeds."""

import ast
import re
from collections.abc import Iterator, Sequence

from minimizer.script import syntax
from minimizer.script.draft import Draft, tidied
from minimizer.script.syntax import walk

_FIXTURE = re.compile(r"\bfixture\b")
_PYTESTS_OWN = {
    **dict.fromkeys(("tmp_path", "tmpdir"), "pathlib.Path(tempfile.mkdtemp())"),
    "monkeypatch": "pytest.MonkeyPatch()",
}


def with_preamble(tree: ast.Module, source: str) -> ast.Module:
    """With these statements after the leading imports."""
    body = tidied(tree).body
    start = next((n for n, node in enumerate(body) if not isinstance(node, syntax.IMPORTS)), len(body))
    return tidied(ast.Module([*body[:start], *ast.parse(source).body, *body[start:]], []))


def with_arguments(tree: ast.Module, arguments: Sequence[str]) -> ast.Module:
    if not arguments:
        return tidied(tree)
    setting = ast.parse(f"import sys\nsys.argv[1:] = {list(arguments)!r}").body
    future = [node for node in tree.body if getattr(node, "module", "") == "__future__"]
    rest = [node for node in tree.body if node not in future]
    return tidied(ast.Module([*future, *setting, *rest], []))


def with_seed(tree: ast.Module, seed: int) -> ast.Module:
    """So that each run compares the same values."""
    edits: dict[ast.AST, ast.AST] = {}
    seeding = set()
    calls = {call: syntax.callee(call) for call in walk(tree, ast.Call)}
    for call, name in calls.items():
        owner, _, function = name.rpartition(".")
        if function in ("default_rng", "RandomState"):
            edits[call] = (
                call if call.args or call.keywords else syntax.changed(call, args=[ast.Constant(seed)])
            )
        elif re.fullmatch(r"(\w+\.)?random", owner) and f"{owner}.seed" not in calls.values():
            seeding.add(f"{owner}.seed({seed})")
    return with_preamble(syntax.edited(tree, edits), "\n".join(sorted(seeding)))


def under_pytest(tree: ast.Module, test: str, arguments: Sequence[str]) -> ast.Module:
    """A test file that runs pytest on itself."""
    options = ", ".join(map(repr, ["-qsx", "--tb=native", "--assert=plain", *arguments]))
    start = f"sys.exit(pytest.main([__file__ + {'::' + test if test else ''!r}, {options}]))"
    body = [node for node in tree.body if not is_main_guard(node)]
    return tidied(ast.Module([*body, *ast.parse(f"if __name__ == '__main__':\n {start}").body], []))


def is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def without_pytest(draft: Draft, test: str) -> Iterator[ast.Module]:
    """A test file that calls the failing test itself, with the arguments that pytest gave it."""
    *owners, name = test.partition("[")[0].split("::")
    classes = [node for node in walk(draft.tree, ast.ClassDef) if node.name in owners[-1:]]
    functions = list(walk(classes or draft.tree, ast.FunctionDef))
    function = next((node for node in functions if node.name == name), None)
    if function is None:
        return
    fixtures = {
        node.name: node
        for node in walk(draft.tree, ast.FunctionDef)
        if any(_FIXTURE.search(ast.unparse(decorator)) for decorator in node.decorator_list)
    }
    edits: dict[ast.AST, ast.AST | list[ast.AST]] = {n: [] for n in draft.tree.body if is_main_guard(n)}
    edits |= {mark: [] for node in (function, *classes, *fixtures.values()) for mark in node.decorator_list}
    for fixture in fixtures.values():  # what follows `yield` only cleans up
        for position, statement in enumerate(fixture.body):
            if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Yield):
                edits[statement] = ast.Return(statement.value.value)
                edits |= {later: [] for later in fixture.body[position + 1 :]}
        for node in walk(fixture, ast.Attribute):
            if ast.unparse(node) == "request.param" and node in draft.values and draft.values[node].source:
                edits[node] = syntax.expression(draft.values[node].source)
    lines: list[str] = []
    given: dict[str, str] = {}

    def argument(user: ast.FunctionDef, parameter: str) -> str:
        values = [draft.values[use] for use in syntax.uses(user.body, parameter) if use in draft.values]
        if parameter in fixtures and fixtures[parameter] is not user:
            if parameter not in given:
                given[parameter] = f"{parameter}_value"
                lines.append(f"{given[parameter]} = {call(fixtures[parameter], '')}")
            return given[parameter]
        if parameter in _PYTESTS_OWN:
            return _PYTESTS_OWN[parameter]
        return _listed(user, parameter, test, draft) or next((value.source for value in values), "") or "None"

    def call(user: ast.FunctionDef, receiver: str) -> str:
        required = user.args.args[: len(user.args.args) - len(user.args.defaults)]
        filled = ", ".join(argument(user, each.arg) for each in required if each.arg != "self")
        return f"{receiver}{user.name}({filled})"

    for fixture in fixtures.values():
        if "autouse=True" in "".join(map(ast.unparse, fixture.decorator_list)):
            argument(function, fixture.name)
    if classes:
        is_unittest = any("TestCase" in ast.unparse(base) for base in classes[0].bases)
        lines.append(f"case = {classes[0].name}({repr(name) * is_unittest})")
        lines += (call(node, "case.") for node in functions if re.match("setup|setUp", node.name))
    lines.append(call(function, "case." * bool(classes)))
    tree = syntax.edited(draft.tree, edits)
    yield tidied(ast.Module([*tree.body, *ast.parse("\n".join(lines)).body], []))


def _listed(function: ast.FunctionDef, parameter: str, test: str, draft: Draft) -> str:
    """The item of a `parametrize` list that the test's id names, where its value has no spelling."""
    if any(draft.kind(use) == "plain" for use in syntax.uses(function.body, parameter)):
        return ""
    labels = test.partition("[")[2].rstrip("]").split("-")
    for mark in walk(function.decorator_list, ast.Call):
        match mark.args:
            case [ast.Constant(value=str(names)), ast.List(elts=rows) | ast.Tuple(elts=rows), *_]:
                columns = [name.strip() for name in names.split(",")]
                for number, row in enumerate(rows) if parameter in columns else ():
                    cells = getattr(row, "elts", getattr(row, "args", [])) if columns[1:] else [row]
                    cell = ast.unparse(cells[columns.index(parameter)]) if len(cells) == len(columns) else ""
                    if cell.rpartition(".")[2] in labels or f"{parameter}{number}" in labels:
                        return cell
    return ""
