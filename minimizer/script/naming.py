"""Gives neutral names to what a script calls by the user's own."""

import ast
import re
import string

from minimizer.script import syntax
from minimizer.script.draft import Draft
from minimizer.script.syntax import walk

_CONVENTIONAL = re.compile(
    r"(_|[a-z]{1,2}|self|cls|mod|module|func|main|params|target|dev|device|lib|sch|cfg|ctx|task|kernel|args"
    r"|data|result|out|expected|actual|shape|dtype|axis|outer|inner|block|call|expr|attrs|inputs|out_type)"
)
_BY_CALLEE = {
    "create_schedule": "s",
    "Schedule": "sch",
    "build": "kernel",
    "reduce_axis": "k",
    "Function": "func",
    "SearchTask": "task",
    "get_block": "block",
    "GraphModule": "runtime",
    "BlockBuilder": "builder",
    "Var": "x",
    "emit": "x",
    "emit_output": "x",
}
_BY_KIND = {"relay": "x", "array": "data", "NDArray": "array", "IRModule": "mod", "plain": "n", "scalar": "i"}
_NAMING_CALL = re.compile(r"(^|\.)(var|size_var|Var)$")


def with_neutral_names(draft: Draft) -> ast.Module:
    """The names that vendors' code and TVMScript define stay, since TVM may look them up."""
    kept = set(syntax.imported(draft.tree)) | syntax.undefined(draft.tree)
    kept |= {node.name for node in walk(draft.tree, syntax.DEFINITIONS) if node in draft.frozen}
    kept |= {
        name for owner in walk(draft.tree, ast.ClassDef) for n in owner.body for name in syntax.defined(n)
    }
    kept |= set(syntax.bindings(syntax.vendors_code(draft.tree)))
    roles: dict[str, str] = {}
    for statement in draft.statements:
        for name in syntax.bindings(syntax.header(statement)):
            roles.setdefault(name, _role(draft, statement, name))
        if isinstance(statement, syntax.DEFINITIONS):
            roles.setdefault(statement.name, "Module" if isinstance(statement, ast.ClassDef) else "func")
    kept |= {name for name, role in roles.items() if _CONVENTIONAL.fullmatch(name) and role != "tensor"}
    kept |= {name for name in syntax.bindings(draft.parsed_by_tvm) if len(name) <= 3}
    letters = (letter for letter in string.ascii_uppercase if letter not in kept)
    private = {name: role for name, role in roles.items() if name not in kept}
    names = {
        name: syntax.unused_name(next(letters, "X") if role == "tensor" else role, kept)
        for name, role in private.items()
    }
    return syntax.renamed(draft.tree, names)


def _role(draft: Draft, statement: ast.stmt, name: str) -> str:
    value = getattr(statement, "value", None)
    function = syntax.callee(value).rpartition(".")[2] if value else ""
    for call in walk(draft.failing[-1:], ast.Call):
        if "assert_" in syntax.callee(call) and name in (
            sides := [ast.unparse(side) for side in call.args[:2]]
        ):
            return ("actual", "expected")[sides.index(name)]
    kinds = [draft.kind(use) for use in syntax.uses(draft.tree, name) if draft.kind(use)]
    is_buffer = statement in draft.parsed_by_tvm and (
        hasattr(statement, "args") or function.endswith("_buffer")
    )
    if "tensor" in kinds or is_buffer:
        return "tensor"
    if statement in draft.parsed_by_tvm:
        return "i" if isinstance(statement, ast.For) or "T.axis" in ast.unparse(statement) else "value"
    otherwise = "axis" if statement in draft.steps else "value"
    return _BY_CALLEE.get(function) or _BY_KIND.get(kinds[0] if kinds else "", otherwise)


def with_neutral_labels(draft: Draft) -> ast.Module:
    """`relay.var("salary")` becomes `relay.var("x")`, wherever that text is used."""
    labels: dict[str, str] = {}
    vendors = syntax.vendors_code(draft.tree)
    taken = {node.value for node in walk(draft.tree, ast.Constant) if isinstance(node.value, str)}
    for statement in draft.statements:
        for call in walk(syntax.header(statement), ast.Call):
            named = [keyword.value for keyword in call.keywords if keyword.arg == "name"]
            if _NAMING_CALL.search(syntax.callee(call)) or syntax.callee(call) == "T.block":
                named += call.args[:1]
            for node in named:
                start = node.values[0] if isinstance(node, ast.JoinedStr) and node.values else node
                text = getattr(start, "value", None)
                if isinstance(text, str) and text not in {*labels, "root"} and call not in vendors:
                    variable = (
                        next(iter(syntax.defined(statement)), "") if hasattr(statement, "targets") else ""
                    )
                    wanted = variable or ("block" if syntax.callee(call) == "T.block" else "x")
                    labels[text] = text if text == wanted else syntax.unused_name(wanted, taken)
    constants = (node for node in walk(draft.tree, ast.Constant) if isinstance(node.value, str))
    return syntax.edited(
        draft.tree, {n: ast.Constant(labels[n.value]) for n in constants if n.value in labels}
    )
