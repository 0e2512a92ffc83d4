"""Reductions that remove a level of indirection and leave the meaning as it is."""

import ast
import collections
from collections.abc import Iterator

from minimizer.reductions.graph import chunks
from minimizer.script import syntax
from minimizer.script.draft import Draft
from minimizer.script.syntax import walk

_LONGEST_MERGED = 80  # characters
_LATER = (ast.Lambda, *syntax.COMPREHENSIONS)  # what is inside runs at another time, or many times


def inline_constants(draft: Draft) -> Iterator[ast.Module]:
    """`n = 4; f(n)` becomes `f(4)`, and `b = a; f(b)` becomes `f(a)`."""
    simple = [
        (statement, users)
        for statement, users in _assignments(draft)
        if isinstance(statement.value, ast.Name)
        or (syntax.is_literal(statement.value) and _can_repeat(statement.value, users))
    ]
    for chunk in chunks(simple):
        edits: dict[ast.AST, ast.AST | list[ast.AST]] = {}
        for statement, users in chunk:
            edits[statement] = []
            edits.update((user, statement.value) for user in users)
        yield draft.edit(edits, prune=False)


def _can_repeat(literal: ast.expr, users: list[ast.Name]) -> bool:
    length = len(ast.unparse(literal))
    is_mutable = isinstance(literal, ast.List | ast.Dict)
    return length < _LONGEST_MERGED if len(users) == 1 else length < 24 and not is_mutable


def inline_temporaries(draft: Draft) -> Iterator[ast.Module]:
    """`s = schedule(); build(s)` becomes `build(schedule())`, if that is short."""
    owners = {
        name: statement
        for statement in draft.statements
        for name in syntax.uses(syntax.header(statement))
        if isinstance(statement, ast.Expr | ast.Assign | ast.Return | ast.For)
    }
    deferred = set(syntax.uses(walk(draft.tree, _LATER)))
    for statement, users in _assignments(draft):
        owner = owners.get(users[0]) if len(users) == 1 and users[0] not in deferred else None
        if owner is None or not any(statement in b and owner in b for b in syntax.blocks(draft.tree)):
            continue
        is_table = isinstance(owner, ast.For) or isinstance(statement.value, ast.List | ast.Tuple | ast.Dict)
        if is_table or len(ast.unparse(statement.value) + ast.unparse(owner)) <= _LONGEST_MERGED:
            yield draft.edit({statement: [], users[0]: statement.value}, prune=False)


def _assignments(draft: Draft) -> Iterator[tuple[ast.Assign, list[ast.Name]]]:
    """Each `name = value` with the uses that it reaches, where those are plain to see."""
    counts = collections.Counter(syntax.bindings(draft.tree))
    everywhere = collections.defaultdict(list)
    for use in syntax.uses(draft.tree):
        everywhere[use.id].append(use)
    members = {member for owner in walk(draft.tree, ast.ClassDef) for member in owner.body}
    for block in syntax.blocks(draft.tree):
        for position, statement in enumerate(block):
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if statement not in members:
                    is_final = all(counts[other] <= 1 for other in {name, *syntax.read(value)})
                    users = everywhere[name] if is_final else _reached(name, value, block[position + 1 :])
                    if users and statement not in draft.frozen:
                        yield statement, users


def _reached(name: str, value: ast.expr, rest: list[ast.stmt]) -> list[ast.Name]:
    users: list[ast.Name] = []
    is_stale = False
    for statement in rest:
        found, written = syntax.uses(statement, name), syntax.defined(statement)
        is_simple = isinstance(statement, ast.Assign)
        if (found and is_stale) or (name in written and not is_simple):
            return []
        if not (isinstance(statement, (*syntax.DEFINITIONS, ast.Assign)) and name in _parameters(statement)):
            users += found
        if name in written:
            break
        is_stale |= bool(written & syntax.read(value))
    return users


def _parameters(node: ast.AST) -> set[str]:
    return {parameter.arg for parameter in walk(node, ast.arg)}


def split_assignments(draft: Draft) -> Iterator[ast.Module]:
    """`a, b = 1, f()` becomes `b = f()`, with 1 in the place of `a`."""
    for node in draft.editable(ast.Assign):
        match node:
            case ast.Assign(
                targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values) | ast.List(elts=values)
            ):
                if len(targets) == len(values) and not any(walk(node, ast.Starred)):
                    parts = list(map(syntax.assignment, targets, values, strict=True))
                    yield _simplified(draft, draft.edit({node: parts}, prune=False))


def _simplified(draft: Draft, tree: ast.Module) -> ast.Module:
    """Without the copies and constants that another edit brought in, so that it comes out smaller."""
    try:
        loose = Draft(ast.unparse(tree), (), lambda *_: draft.observation)
    except SyntaxError:
        return tree
    tree = next(inline_constants(loose), loose.tree)
    used = syntax.read(tree)
    idle = (node for node in walk(tree, ast.Assign) if isinstance(node.targets[0], ast.Name))
    idle = (node for node in idle if syntax.is_literal(node.value) or isinstance(node.value, ast.Name))
    members = {member for owner in walk(tree, ast.ClassDef) for member in owner.body}
    return syntax.edited(tree, {n: [] for n in idle if n not in members and not syntax.defined(n) & used})


def inline_functions(draft: Draft) -> Iterator[ast.Module]:
    """A helper's body takes the place of its calls."""
    for function in draft.editable(ast.FunctionDef):
        users = syntax.uses(draft.tree, function.name)
        calls = [call for call in walk(draft.tree, ast.Call) if call.func in users]
        if not calls or len(calls) < len(users) or syntax.uses(function, function.name):
            continue
        if not _is_straight(function) or not draft.frozen.isdisjoint(calls):
            continue
        taken = set(syntax.bindings(syntax.edited(draft.tree, {function: []})))
        edits: dict[ast.AST, ast.AST | list[ast.AST]] = {function: []}
        if all(_expand(draft, function, call, taken, edits) for call in calls):
            yield _simplified(draft, draft.edit(edits, prune=False))


def _is_straight(function: ast.FunctionDef) -> bool:
    nested = set(walk(walk(function.body, syntax.DEFINITIONS)))
    exits = set(walk(function, ast.Return | ast.Yield | ast.YieldFrom | ast.Nonlocal)) - nested
    return not function.decorator_list and exits <= {function.body[-1]}


def _expand(draft: Draft, function: ast.FunctionDef, call: ast.Call, taken: set[str], edits: dict) -> bool:
    """Add the edits that replace one call. Returns whether it can be done."""
    arguments = _bound_arguments(function.args, call)
    if arguments is None:
        return False
    *body, last = [node for node in function.body if not isinstance(node, ast.Global)] or [ast.Pass()]
    body += [] if isinstance(last, ast.Return) else [last]
    result = getattr(last, "value", None) if isinstance(last, ast.Return) else None
    owner = next(node for node in reversed(draft.statements) if call in walk(syntax.header(node)))
    if call in walk(walk(owner, _LATER)) or isinstance(owner, ast.While):
        given = {use: arguments[use.id] for use in syntax.uses(function.body) if use.id in arguments}
        edits[call] = syntax.edited(result or ast.Constant(None), given)
        return not body
    shared = {name for node in walk(function, ast.Global) for name in node.names}
    stored = {node.id for node in walk(function.body, ast.Name) if isinstance(node.ctx, ast.Store)}
    own = stored - shared | {node.name for node in walk(function.body, syntax.DEFINITIONS)}
    passed_on = {name for name, value in arguments.items() if ast.unparse(value) == name} - own
    names = {name: syntax.unused_name(name, taken) for name in sorted((own | set(arguments)) - passed_on)}
    setup = [syntax.assignment(names[name], value) for name, value in arguments.items() if name in names]
    edits[call] = syntax.renamed(result or ast.Constant(None), names)
    edits[owner] = [*edits.get(owner, [owner])[:-1], *setup, *syntax.renamed(body, names), owner]
    return True


def _bound_arguments(parameters: ast.arguments, call: ast.Call) -> dict[str, ast.expr] | None:
    if any(isinstance(node, ast.Starred) for node in call.args) or not all(k.arg for k in call.keywords):
        return None
    ordered = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
    bound = dict(zip(reversed(ordered), reversed(parameters.defaults), strict=False))
    named = zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
    bound |= {parameter.arg: default for parameter, default in named if default}
    bound |= zip(ordered, call.args, strict=False)
    known = {*ordered, *(parameter.arg for parameter in parameters.kwonlyargs)}
    bound |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg in known}
    if parameters.vararg:
        bound[parameters.vararg.arg] = ast.Tuple(call.args[len(ordered) :], ast.Load())
    if parameters.kwarg:
        rest = [keyword for keyword in call.keywords if keyword.arg not in known]
        bound[parameters.kwarg.arg] = ast.Dict([ast.Constant(k.arg) for k in rest], [k.value for k in rest])
    return bound


def dissolve_classes(draft: Draft) -> Iterator[ast.Module]:
    """The methods and fields of a class's only object become functions and variables."""
    for owner in draft.editable(ast.ClassDef):
        users = syntax.uses(draft.tree, owner.name)
        calls = [call for call in walk(draft.tree, ast.Call) if call.func in users]
        if owner.bases or owner.decorator_list or len(users) != 1 or not calls:
            continue
        creation = next(node for node in reversed(draft.statements) if calls[0] in walk(syntax.header(node)))
        held = syntax.defined(creation) if getattr(creation, "value", None) is calls[0] else set()
        taken = set(syntax.bindings(draft.tree)) | syntax.read(draft.tree)
        accesses = [node for node in walk(owner, ast.Attribute) if ast.unparse(node.value) == "self"]
        accesses += [
            node
            for node in walk(draft.tree, ast.Attribute)
            if node.value is calls[0] or ast.unparse(node.value) in held
        ]
        members = sorted({node.attr for node in accesses}.union(*map(syntax.defined, owner.body)))
        names = {name: syntax.unused_name(name.strip("_") + "_", taken) for name in members}
        edits: dict[ast.AST, ast.AST | list[ast.AST]] = {n: ast.Name(names[n.attr], n.ctx) for n in accesses}
        edits[owner] = [_freed(member, names, accesses) for member in owner.body]
        start = [ast.Expr(syntax.changed(calls[0], func=ast.Name(names.get("__init__", ""), ast.Load())))]
        edits[creation] = start * ("__init__" in names) + [creation] * (not held)
        yield draft.edit(edits, prune=False)


def _freed(member: ast.stmt, names: dict[str, str], accesses: list[ast.Attribute]) -> ast.stmt:
    if not isinstance(member, ast.FunctionDef):
        return syntax.renamed(member, {name: names[name] for name in syntax.defined(member)})
    inside = set(walk(member))
    stored = sorted({names[n.attr] for n in accesses if n in inside and isinstance(n.ctx, ast.Store)})
    parameters = [parameter for parameter in member.args.args if parameter.arg != "self"]
    return syntax.changed(
        member,
        name=names[member.name],
        args=syntax.changed(member.args, args=parameters),
        body=[ast.Global(stored)] * bool(stored) + member.body,
        decorator_list=[],
    )


def unroll_loops(draft: Draft) -> Iterator[ast.Module]:
    """A loop becomes its last round, or one for a listed item. A comprehension becomes a list."""
    for loop in draft.editable(ast.For):
        if loop in draft.parsed_by_tvm:
            continue
        items = _items(loop.iter)
        # Where the meaning must stay, only rounds that are separate trials may go.
        if draft.guarded and loop in draft.needed and loop not in draft.pinned and len(items) != 1:
            continue
        last = {use.id: draft.values[use] for use in syntax.uses(loop.body) if use in draft.values}
        used = [name for name in syntax.bindings(loop.target) if name in last]
        if all(last[name].kind == "plain" and last[name].source for name in used):
            setup = [syntax.assignment(name, syntax.expression(last[name].source)) for name in used]
            yield _simplified(draft, draft.edit({loop: [*setup, *loop.body]}))
        for item in reversed(items[:16]):
            yield _simplified(draft, draft.edit({loop: [syntax.assignment(loop.target, item), *loop.body]}))
    for node in draft.editable(ast.ListComp):
        match node.generators:
            case [ast.comprehension(target=ast.Name(id=name), iter=source, ifs=[])] if _items(source):
                given = (dict.fromkeys(syntax.uses(node.elt, name), item) for item in _items(source)[:16])
                yield draft.edit(
                    {node: ast.List([syntax.edited(node.elt, edits) for edits in given], ast.Load())}
                )


def _items(iterable: ast.expr) -> list[ast.expr]:
    match iterable:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return items
        case ast.Call(func=ast.Name(id="range"), args=[ast.Constant(value=int(count))]) if count <= 16:
            return [ast.Constant(number) for number in range(count)]
    return []


def resolve_lookups(draft: Draft) -> Iterator[ast.Module]:
    """`[a, b][1]` becomes `b`, `f(*[a])` becomes `f(a)`, and `(lambda x: g(x))(a)` becomes `g(a)`."""
    for node in draft.editable(ast.Subscript | ast.Starred | ast.Call | ast.keyword | ast.BinOp):
        match node:
            case ast.BinOp(left=ast.List(elts=first), op=ast.Add(), right=ast.List(elts=second)):
                yield draft.edit({node: ast.List(first + second, ast.Load())})
            case ast.Subscript(value=ast.List(elts=items) | ast.Tuple(elts=items), slice=index):
                picks = {str(n - shift): item for n, item in enumerate(items) for shift in (0, len(items))}
                if ast.unparse(index) in picks:
                    yield draft.edit({node: picks[ast.unparse(index)]})
            case ast.Subscript(value=ast.Dict(keys=keys, values=items), slice=index):
                for key, item in zip(keys, items, strict=True):
                    if key and ast.unparse(key) == ast.unparse(index):
                        yield draft.edit({node: item})
            case ast.Starred(value=ast.List(elts=items) | ast.Tuple(elts=items), ctx=ast.Load()):
                yield draft.edit({node: items})
            case ast.keyword(arg=None, value=ast.Dict(keys=keys, values=items)):
                names = [str(key.value) for key in keys if isinstance(key, ast.Constant)]
                if len(names) == len(items):
                    yield draft.edit({node: list(map(ast.keyword, names, items, strict=True))})
            case ast.Call(func=ast.Lambda(args=parameters, body=body)):
                given = _bound_arguments(parameters, node) or {}
                edits = {use: given[use.id] for use in syntax.uses(body) if use.id in given}
                yield draft.edit({node: syntax.edited(body, edits)})
