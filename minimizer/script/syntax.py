"""Questions about syntax trees, and edits that leave the original tree as it is."""

import ast
import builtins
import copy
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

Edits = Mapping[Any, ast.AST | list[Any]]  # an empty list deletes

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ALWAYS_DEFINED = {*dir(builtins), "__file__"}
_PARSED_BY_TVM = re.compile(r"\b(prim_func|ir_module|script|macro|R\.function)\b")
_VENDORS = re.compile(r"_pass\b|pass_instrument|register_(?!workload)|Mutator|Visitor|Callback")
_SCHEDULE_PRIMITIVE = re.compile(
    r"split|fuse|tile|reorder|bind|parallel|vectorize|unroll|pragma|prefetch|tensorize|rfactor|blockize"
    r"|(reverse_)?compute_(at|inline|root)|(reindex_)?cache_(read|write|inplace|index)|storage_align"
    r"|set_(scope|store_predicate|axis_separator)|double_buffer|rolling_buffer|env_threads|reindex"
    r"|decompose_(reduction|padding)|transform_(block_)?layout|(un)?annotate|pad_einsum|loop_partition"
    r"|add_unit_loop|get_(block|loops|child_blocks|producers|consumers)"
)


def edited(node: Any, edits: Edits) -> Any:
    """A copy with the edits made, also inside what they put in."""
    return _edited(node, edits, frozenset())


def _edited(node: Any, edits: Edits, entered: frozenset[ast.AST]) -> Any:
    if isinstance(node, list):
        results = (_edited(item, edits, entered) for item in node)
        return [item for result in results for item in (result if isinstance(result, list) else [result])]
    if not isinstance(node, ast.AST):
        return node
    if node in edits and node not in entered:
        return _edited(edits[node], edits, entered | {node})
    twin: Any = copy.copy(node)
    for name, value in ast.iter_fields(node):
        setattr(twin, name, _edited(value, edits, entered))
    if getattr(twin, "body", None) == [] and not isinstance(twin, ast.Module):
        twin.body = [ast.Pass()]
    return twin


def changed(node: Any, **fields: Any) -> Any:
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin


def expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def assignment(target: str | ast.expr, value: ast.expr) -> ast.Assign:
    stored = edited(expression(target) if isinstance(target, str) else target, {})
    for node in ast.walk(stored):
        if isinstance(node, ast.Name) and not isinstance(stored, ast.Attribute | ast.Subscript):
            node.ctx = ast.Store()
    return ast.Assign([stored], value, lineno=0)


def walk(node: ast.AST | Iterable[ast.AST], kind: Any = ast.AST) -> Iterator[Any]:
    """In the order of the source, the node itself first."""
    waiting = [node] if isinstance(node, ast.AST) else list(node)[::-1]
    while waiting:
        current = waiting.pop()
        if isinstance(current, kind):
            yield current
        waiting += list(ast.iter_child_nodes(current))[::-1]


def blocks(tree: ast.AST) -> Iterator[list[ast.stmt]]:
    for node in walk(tree, ast.Module | ast.stmt | ast.ExceptHandler | ast.match_case):
        yield from filter(None, (getattr(node, name, None) for name in ("body", "orelse", "finalbody")))


def header(statement: ast.AST) -> list[ast.AST]:
    """The statement's parts other than the statements within it."""
    nested = ast.stmt | ast.ExceptHandler | ast.match_case
    return [child for child in ast.iter_child_nodes(statement) if not isinstance(child, nested)]


def uses(node: ast.AST | Iterable[ast.AST], name: str | None = None) -> list[ast.Name]:
    names = walk(node, ast.Name)
    return [found for found in names if not isinstance(found.ctx, ast.Store) and name in (None, found.id)]


def read(node: ast.AST | Iterable[ast.AST]) -> set[str]:
    return {found.id for found in uses(node)}


def bindings(node: ast.AST | Iterable[ast.AST]) -> list[str]:
    """Each name, as often as it is bound, in whatever scope."""
    names = []
    for found in walk(node):
        match found:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.append(name)
            case ast.alias():
                names.append(found.asname or found.name.partition(".")[0])
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
                names += filter(None, [found.name])
    return names


def defined(statement: ast.stmt) -> set[str]:
    """The names that the statement gives to those after it."""
    if isinstance(statement, DEFINITIONS):
        return {statement.name}
    if isinstance(statement, ast.Assign):
        return set(bindings(statement.targets))
    return set(bindings(statement))


def undefined(tree: ast.AST) -> set[str]:
    return read(tree) - set(bindings(tree)) - _ALWAYS_DEFINED


def renamed(node: Any, names: Mapping[str, str]) -> Any:
    twin = edited(node, {})
    functions = {found.name for found in walk(twin, DEFINITIONS)}
    methods = {member for found in walk(twin, ast.ClassDef) for member in found.body}
    for found in walk(twin):
        if isinstance(found, ast.Call) and callee(found).rpartition(".")[2] in {*functions, *names.values()}:
            for keyword in found.keywords:
                keyword.arg = keyword.arg and names.get(keyword.arg, keyword.arg)
        elif isinstance(found, ast.Global | ast.Nonlocal):
            found.names = [names.get(name, name) for name in found.names]
        elif isinstance(found, (ast.Name, ast.arg, *DEFINITIONS)) and found not in methods:
            field = next(name for name in ("id", "arg", "name") if hasattr(found, name))
            setattr(found, field, names.get(getattr(found, field), getattr(found, field)))
    return twin


def unused_name(wanted: str, taken: set[str]) -> str:
    """Adds it to `taken`."""
    numbered = (f"{wanted}{number}" for number in range(2, len(taken) + 3))
    name = next(name for name in (wanted, *numbered) if name not in taken)
    taken.add(name)
    return name


def callee(node: ast.AST) -> str:
    """Such as `te.compute`, or nothing where the node is no call."""
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def base_name(node: ast.AST) -> str:
    """The `s` of `s[B].op`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def is_literal(node: ast.AST) -> bool:
    parts = ast.Constant | ast.Tuple | ast.List | ast.Dict | ast.UnaryOp | ast.unaryop | ast.expr_context
    return all(isinstance(part, parts) for part in walk(node))


def expects_error(statement: ast.stmt) -> bool:
    """Whether the script looks at whether its body raises."""
    if isinstance(statement, ast.With):
        return bool(re.search("[rR]aises|[wW]arns|suppress", ast.unparse(statement.items[0])))
    return isinstance(statement, ast.Try) and bool(statement.handlers)


def imported(tree: ast.AST) -> dict[str, str]:
    """What each imported name stands for, such as `te` for `tvm.te`."""
    names = {}
    for statement in walk(tree, IMPORTS):
        for alias in statement.names:
            [name] = bindings(alias)
            if isinstance(statement, ast.ImportFrom):
                names[name] = f"{statement.module or ''}.{alias.name}"
            else:
                names[name] = alias.name if alias.asname else name
    return names


def packages(tree: ast.AST) -> list[str]:
    """The top-level package of each import."""
    names = [node.module or "" for node in walk(tree, ast.ImportFrom)]
    names += [alias.name for node in walk(tree, ast.Import) for alias in node.names]
    return [name.partition(".")[0] for name in names]


def tvm_names(tree: ast.AST) -> set[str]:
    return {name for name, meaning in imported(tree).items() if meaning.partition(".")[0] == "tvm"}


def parsed_by_tvm(tree: ast.AST) -> set[ast.AST]:
    """The nodes of TVMScript and hybrid functions, whose source TVM reads and Python never runs."""
    return _within_definitions(tree, _PARSED_BY_TVM)


def vendors_code(tree: ast.AST) -> set[ast.AST]:
    """The nodes of the user's own passes, operators and code generators."""
    return _within_definitions(tree, _VENDORS)


def _within_definitions(tree: ast.AST, mark: re.Pattern[str]) -> set[ast.AST]:
    return {
        node
        for definition in walk(tree, DEFINITIONS)
        for marker in (*definition.decorator_list, *getattr(definition, "bases", ()))
        if mark.search(ast.unparse(marker))
        for node in walk(definition)
    }


def schedule_steps(tree: ast.AST) -> set[ast.stmt]:
    """The statements that change how a result is computed and should never change the result."""
    libraries = imported(tree)
    steps = set()
    for statement in walk(tree, ast.Expr | ast.Assign):
        for call in walk(statement.value, ast.Call):
            method = call.func
            if isinstance(method, ast.Attribute) and _SCHEDULE_PRIMITIVE.fullmatch(method.attr):
                on_text = method.attr == "split" and not call.keywords and all(map(is_literal, call.args))
                if base_name(method) and base_name(method) not in libraries and not on_text:
                    steps.add(statement)
    return steps
