"""Reductions that delete statements or take them out of their blocks."""

import ast
from collections.abc import Iterable, Iterator, Sequence

from minimizer.reductions.graph import chunks
from minimizer.script import syntax
from minimizer.script.draft import Draft
from minimizer.script.syntax import walk


def without(draft: Draft, statements: Iterable[ast.stmt], prune: bool = True) -> Iterator[ast.Module]:
    """Delete these, and whatever is then left with an undefined name, unless some of it must stay."""
    doomed = set(statements)
    known = syntax.undefined(draft.tree)
    while doomed and doomed.isdisjoint(draft.needed):
        edits: dict[ast.AST, list[ast.AST]] = {statement: [] for statement in doomed}
        lost = syntax.undefined(syntax.edited(draft.tree, edits)) - known
        users = {node for node in draft.statements if lost and syntax.read(syntax.header(node)) & lost}
        if users <= doomed:
            yield draft.edit(edits, prune)
            return
        doomed |= users


def _deletable(draft: Draft) -> list[ast.stmt]:
    whole = {node for node in draft.tree.body if isinstance(node, syntax.DEFINITIONS)}
    free = (node for node in draft.statements if node not in draft.frozen or node in whole)
    return [node for node in free if node not in draft.needed]


def drop_unreached(draft: Draft) -> Iterator[ast.Module]:
    """Whatever did not run before the failure goes at once."""
    if unreached := draft.unreached - draft.frozen:
        yield draft.edit({statement: [] for statement in unreached})


def drop_unused(draft: Draft) -> Iterator[ast.Module]:
    """Definitions, imports and `print` calls that nothing reads."""
    used = syntax.read(draft.tree)
    unused: list[ast.AST] = [
        node
        for node in _deletable(draft)
        if (isinstance(node, ast.Expr) and syntax.callee(node.value) == "print")
        or (
            isinstance(node, (ast.Assign, *syntax.DEFINITIONS))
            and node not in draft.steps
            and (given := syntax.defined(node))
            and not given & used
        )
    ]
    aliases = draft.editable(ast.alias)
    names = syntax.bindings(aliases)
    unused += [alias for alias, name in zip(aliases, names, strict=True) if name not in used]
    unused += [
        alias for alias, name in zip(aliases, names, strict=True) if name in used and names.count(name) > 1
    ]
    for chunk in chunks(unused):
        yield draft.edit({node: [] for node in chunk})


def drop_schedule_steps(draft: Draft) -> Iterator[ast.Module]:
    """Later steps depend on earlier ones, so they go first."""
    for chunk in chunks([node for node in reversed(_deletable(draft)) if node in draft.steps]):
        yield from without(draft, chunk)


def drop_statements(draft: Draft) -> Iterator[ast.Module]:
    """Runs of statements, with their users."""
    deletable = [node for node in reversed(_deletable(draft)) if not isinstance(node, syntax.IMPORTS)]
    for chunk in chunks(deletable):
        yield from without(draft, chunk)
        if len(chunk) == 1:
            yield from without(draft, chunk, prune=False)


def drop_targets(draft: Draft) -> Iterator[ast.Module]:
    """`kernel = build()` becomes `build()`, and `n: int = 4` becomes `n = 4`."""
    used = syntax.read(draft.tree)
    members = {member for owner in walk(draft.tree, ast.ClassDef) for member in owner.body}
    for node in draft.editable(ast.Assign | ast.AnnAssign | ast.Return):
        if node.value is None or node in members:
            continue
        if isinstance(node, ast.AnnAssign):
            yield draft.edit({node: syntax.assignment(node.target, node.value)})
        elif node in draft.failing or (isinstance(node, ast.Assign) and not syntax.defined(node) & used):
            is_in_script = node in draft.parsed_by_tvm and isinstance(node, ast.Assign)
            if not is_in_script and (node in draft.failing or syntax.defined(node)):
                yield draft.edit({node: ast.Expr(node.value)})


def unwrap_blocks(draft: Draft) -> Iterator[ast.Module]:
    """`if c: a` becomes `a`, and likewise for `with` and `try`."""
    for node in draft.editable(ast.If | ast.With | ast.Try | ast.While | ast.For):
        if draft.guarded and not _only_selects(draft, node):
            continue
        # An error that the script expects and catches must not pass for the failure.
        if syntax.expects_error(node) and (node not in draft.pinned or draft.guarded):
            continue
        if isinstance(node, ast.Try):
            yield draft.edit({node: node.body + node.orelse + node.finalbody})
            continue
        for block in (node.body, getattr(node, "orelse", [])):
            others = {inner for inner in walk(node, ast.stmt) if inner is not node} - set(walk(block))
            if block and others.isdisjoint(draft.needed) and not _decides(draft, node):
                yield draft.edit({node: block})


def without_handlers(tree: ast.Module, lines: Sequence[int]) -> ast.Module | None:
    """An error in these lines is no longer caught. None if it never was."""
    edits: dict[ast.AST, list[ast.stmt]] = {
        node: node.body + node.orelse + node.finalbody
        for node in walk(tree, ast.Try)
        if node.handlers and any(node.lineno <= line < node.handlers[0].lineno for line in lines)
    }
    return syntax.edited(tree, edits) if edits else None


def _only_selects(draft: Draft, node: ast.stmt) -> bool:
    if isinstance(node, ast.If):
        return node.test in draft.values and not draft.values[node.test].varies
    return isinstance(node, ast.Try) or node not in draft.needed


def _decides(draft: Draft, node: ast.stmt) -> bool:
    """Whether it is the `if` of `if wrong: raise`."""
    ends = [inner for inner in draft.failing[-1:] if isinstance(inner, ast.Raise) or _is_exit(inner)]
    return isinstance(node, ast.If) and any(inner in ends for inner in (*node.body, *node.orelse))


def _is_exit(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Call(args=arguments) as call) if syntax.callee(call).endswith(
            ("exit", "fail")
        ):
            return not any(isinstance(argument, ast.Call) for argument in arguments)
    return False
