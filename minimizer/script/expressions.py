"""Reductions inside statements: operands, arguments, elements and sizes."""

import ast
import re
from collections.abc import Iterator

from minimizer.reductions.graph import chunks
from minimizer.script import syntax
from minimizer.script.draft import Draft
from minimizer.script.syntax import walk

_KEPT = ("target", "pure")
_LABELS = ("name", "tag", "err_msg", "verbose")
_LONGEST_FOLDED = 60  # characters
_INPUT_MAKERS = re.compile(r"(placeholder|\bvar)$")
_NOT_SIZES = re.compile(r"axis|axes|opt_level|seed")


def fold_constants(draft: Draft) -> Iterator[ast.Module]:
    """`args.rows * 2` becomes the `8` that it was seen to be."""
    barred = _computed_names(draft) if draft.guarded else set()
    found: list[ast.expr] = []
    covered: set[ast.AST] = set(walk(draft.pinned & set(walk(draft.tree, ast.Assert))))
    covered |= {node.value for node in walk(draft.tree, ast.Expr)}
    covered |= {node.test for node in walk(draft.tree, ast.While | ast.If)}
    for node in draft.editable(ast.expr):
        value = draft.values.get(node)
        if node in covered or value is None or value.kind != "plain" or not value.source:
            continue
        if len(value.source) <= _LONGEST_FOLDED and not value.varies and not syntax.read(node) & barred:
            is_rounded = re.search(r"\.\d{7}", value.source) and isinstance(node, ast.BinOp)
            if not is_rounded and not value.source.startswith("'/") and value.source not in ("[]", "{}"):
                found.append(node)
                covered.update(walk(node))
    for chunk in chunks(found):
        yield draft.edit({node: syntax.expression(draft.values[node].source) for node in chunk})


def _computed_names(draft: Draft) -> set[str]:
    """Those whose values may come from TVM or NumPy, and so be a side of a comparison."""
    names = {name for name, meaning in syntax.imported(draft.tree).items() if meaning.startswith("numpy")}
    names |= syntax.tvm_names(draft.tree)
    names |= {use.id for use in syntax.uses(draft.tree) if draft.kind(use) in ("array", "NDArray")}
    size = None
    while size != (size := len(names)):
        for statement in draft.statements:
            if not isinstance(statement, ast.If | ast.Try) and syntax.read(statement) & names:
                is_whole = isinstance(statement, syntax.DEFINITIONS) or not hasattr(statement, "body")
                names.update(
                    syntax.defined(statement) if is_whole else syntax.bindings(syntax.header(statement))
                )
        for function in walk(draft.tree, ast.FunctionDef):
            calls = (
                call for call in walk(draft.tree, ast.Call) if syntax.callee(call).endswith(function.name)
            )
            if any(syntax.read([*call.args, *call.keywords]) & names for call in calls):
                names.update(syntax.bindings(function.args))
    return names


def bypass_stages(draft: Draft) -> Iterator[ast.Module]:
    """`b = relu(a)` becomes `b = a`, for whole runs of statements."""
    stages = [
        (node.value, operands[0])
        for node in reversed(draft.editable(ast.Assign | ast.Return))
        if node.value and node not in draft.pinned and (operands := _operands(draft, node.value))
    ]
    for chunk in chunks(stages):
        yield draft.edit(dict(chunk))


def bypass_operations(draft: Draft) -> Iterator[ast.Module]:
    """`f(g(a) + b)` becomes `f(g(a))`, `f(b)` or `f(a + b)`."""
    indices = set(walk(node.slice for node in walk(draft.tree, ast.Subscript)))  # they must stay in range
    for node in draft.editable(ast.Call | ast.BinOp | ast.IfExp | ast.BoolOp | ast.Subscript):
        for operand in _operands(draft, node) if node not in indices else ():
            yield draft.edit({node: operand})


def _operands(draft: Draft, node: ast.expr) -> list[ast.expr]:
    """The nearest parts that gave the same kind of value as the whole."""
    if node in draft.parsed_by_tvm:
        is_arithmetic = isinstance(node, ast.BinOp) or re.match(r"T\.(?!axis|[A-Z])", syntax.callee(node))
        parts = (part for part in ast.iter_child_nodes(node) if part is not getattr(node, "func", None))
        return [
            part for part in parts if is_arithmetic and isinstance(part, ast.Call | ast.BinOp | ast.Subscript)
        ]
    kind, found = draft.kind(node), []
    waiting = list(ast.iter_child_nodes(node)) if kind not in ("", "plain", "tensors") else []
    while waiting:
        part = waiting.pop(0)
        if isinstance(part, ast.expr) and draft.kind(part) == kind:
            found.append(part)
        elif kind != "scalar" or not isinstance(node, ast.Subscript):
            waiting += ast.iter_child_nodes(part)
    return found


def start_from_inputs(draft: Draft) -> Iterator[ast.Module]:
    """`b = conv(a, w)` becomes a placeholder, which takes the place of `a` and `w` among the arguments."""
    for node in reversed(draft.editable(ast.Assign)):
        value = draft.values.get(node.value)
        if not value or value.kind not in ("tensor", "relay") or not value.source or node in draft.pinned:
            continue
        if _INPUT_MAKERS.search(syntax.callee(node.value)) or not isinstance(node.targets[0], ast.Name):
            continue
        # A name of its own, since the script may bind this one again.
        name = syntax.unused_name("data", set(syntax.bindings(draft.tree)))
        fresh = syntax.assignment(name, syntax.expression(value.source.replace("'x'", repr(name))))
        use = ast.Name(name, ast.Load())
        edits: dict[ast.AST, ast.AST | list[ast.AST]] = {node.value: use}
        top = next(statement for statement in draft.tree.body if node in walk(statement))
        edits[top] = [fresh, top]
        for listed in _argument_lists(draft, value.kind):
            items = [item for item in listed.elts if ast.unparse(item) != node.targets[0].id]
            is_rebound = syntax.bindings(draft.tree).count(node.targets[0].id) > 1
            edits[listed] = syntax.changed(listed, elts=[use, *(listed.elts if is_rebound else items)])
        yield draft.edit(edits)


def _argument_lists(draft: Draft, kind: str) -> list[ast.List]:
    """The lists that name a function's inputs, such as the second argument of `tvm.build`."""
    inputs = {
        name
        for node in walk(draft.tree, ast.Assign)
        if any(_INPUT_MAKERS.search(syntax.callee(call)) for call in walk(node, ast.Call))
        for name in syntax.defined(node)
    }
    operands = {
        argument
        for call in walk(draft.tree, ast.Call)
        if draft.kind(call) == kind or syntax.callee(call).endswith("create_schedule")
        for argument in call.args
    }
    return [
        node
        for node in draft.editable(ast.List)
        if node not in operands and any(draft.kind(n) == kind and ast.unparse(n) in inputs for n in node.elts)
    ]


def simplify_arrays(draft: Draft) -> Iterator[ast.Module]:
    """Random or loaded data becomes ones or zeros."""
    for node in draft.editable(ast.Call | ast.Subscript | ast.BinOp):
        is_input = all(draft.kind(use) not in ("array", "NDArray") for use in syntax.uses(node))
        if draft.kind(node) == "array" and is_input and not draft.values[node].varies:
            for filling in ("ones", "zeros"):
                yield draft.edit(
                    {node: syntax.expression(draft.values[node].source.replace("ones", filling))}
                )


def drop_labels(draft: Draft) -> Iterator[ast.Module]:
    """`name="weights"` and type annotations go."""
    labels = [node for node in draft.editable(ast.keyword) if node.arg in _LABELS]
    for chunk in chunks(labels):
        yield draft.edit({node: [] for node in chunk})
    plain = [node for node in draft.editable(ast.arg | ast.FunctionDef) if node not in draft.parsed_by_tvm]
    yield draft.edit(
        {n: syntax.changed(n, **{"annotation" if isinstance(n, ast.arg) else "returns": None}) for n in plain}
    )


def drop_arguments(draft: Draft) -> Iterator[ast.Module]:
    """Optional arguments and decorators go. The target stays, since a report should name it.

    So does a dtype of integers: TVM often takes floats for indices and sizes, and fails as it did before.
    So does `pure`, without which a Relax function is ill-formed, though it builds.
    """
    for call in draft.editable(ast.Call):
        optional = [each for each in call.keywords if each.arg not in _KEPT and not _is_integers(each.value)]
        for chunk in chunks(optional):
            yield draft.edit({keyword: [] for keyword in chunk})
        is_strict = call in draft.parsed_by_tvm or syntax.callee(call).endswith(("build", "compile"))
        for last in call.args[1:][-1:]:
            if isinstance(last, ast.Constant) and not is_strict and not _is_integers(last):
                yield draft.edit({last: []})
    for definition in draft.editable(syntax.DEFINITIONS):
        if definition not in draft.parsed_by_tvm:
            yield from (draft.edit({decorator: []}) for decorator in definition.decorator_list)


def _is_integers(dtype: ast.expr) -> bool:
    return bool(re.fullmatch(r"(\w+\.|')u?int(32|64)'?", ast.unparse(dtype)))


def drop_parameters(draft: Draft) -> Iterator[ast.Module]:
    """A parameter that its function never reads goes, with the arguments for it."""
    for function in draft.editable(ast.FunctionDef):
        calls = [call for call in walk(draft.tree, ast.Call) if syntax.callee(call) == function.name]
        parameters, used = function.args, syntax.read(function.body)
        # Tuning tasks are given the function and a tuple of its arguments.
        tasks = (call for call in walk(draft.tree, ast.Call) if syntax.uses(call, function.name))
        tuples = [node for node in walk(tasks, ast.Tuple) if len(node.elts) == len(parameters.args)]
        for position, parameter in enumerate(parameters.args):
            if parameter.arg not in used and parameter.arg != "self":
                gone: list[ast.AST] = [parameter]
                if (from_end := len(parameters.args) - position) <= len(parameters.defaults):
                    gone.append(parameters.defaults[-from_end])
                gone += [node.elts[position] for node in tuples if not calls]
                for call in calls:
                    gone += call.args[position : position + 1]
                    gone += [keyword for keyword in call.keywords if keyword.arg == parameter.arg]
                yield draft.edit({node: [] for node in gone})


def drop_elements(draft: Draft) -> Iterator[ast.Module]:
    """Items of lists and dictionaries go, but no input that is still in use: TVM might only notice later."""
    argument_lists = {*_argument_lists(draft, "tensor"), *_argument_lists(draft, "relay")}
    in_use = {use.id for use in set(syntax.uses(draft.tree)) - set(syntax.uses(argument_lists))}
    indices = {node.slice for node in walk(draft.tree, ast.Subscript)}
    for node in draft.editable(ast.List | ast.Tuple | ast.Dict):
        if isinstance(node, ast.Dict):
            for pairs in chunks([pair for pair in zip(node.keys, node.values, strict=True) if pair[0]]):
                yield draft.edit({part: [] for pair in pairs for part in pair})
        elif node in argument_lists:
            for name in sorted(syntax.read(node) - in_use):
                listed = (item for other in argument_lists for item in other.elts)
                yield draft.edit({item: [] for item in listed if ast.unparse(item) == name})
        elif isinstance(node.ctx, ast.Load) and node not in indices and not _is_shape(node):
            for chunk in chunks(node.elts):
                if len(chunk) < len(node.elts):
                    yield draft.edit({item: [] for item in chunk})


def _is_shape(node: ast.List | ast.Tuple) -> bool:
    return all(isinstance(item, ast.Constant) and type(item.value) in (int, float) for item in node.elts)


def shrink_named_sizes(draft: Draft) -> Iterator[ast.Module]:
    """`N = 1024` becomes `N = 2`. The script's author made these the free ones."""
    for node in draft.editable(ast.Assign):
        is_unpacked = isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple)
        for number in _numbers(draft, node.value.elts if is_unpacked else [node.value]):
            for smaller in _smaller(number.value):
                yield draft.edit({number: ast.Constant(smaller)})


def shrink_sizes(draft: Draft) -> Iterator[ast.Module]:
    """Numbers shrink: all at once, equal ones together, and then singly.

    TVM does not check indices, so where the script writes its own, sizes keep their order, and where it
    computes them, sizes stay.
    """
    functions = [*walk(draft.tree, ast.Lambda | ast.FunctionDef)]
    indexing = [
        n for n in walk(functions, ast.Subscript) if n in draft.parsed_by_tvm or draft.kind(n) == "scalar"
    ]
    computed = [
        n for n in walk((n.slice for n in indexing), ast.BinOp | ast.Constant) if ast.unparse(n) != "0"
    ]
    if computed or any(
        ast.unparse(n).startswith("T.axis") for n in walk(draft.tree, ast.Call) if any(walk(n, ast.BinOp))
    ):
        return
    fixed = set(walk(node.slice for node in walk(draft.tree, ast.Subscript)))
    fixed |= set(walk(node for node in walk(draft.tree, ast.keyword) if _NOT_SIZES.search(node.arg or "")))
    numbers = [node for node in _numbers(draft, list(walk(draft.tree, ast.Constant))) if node not in fixed]
    sizes = sorted({number.value for number in numbers})
    for cap in (1, 2, 4, 8, 16, 64):
        yield draft.edit({number: ast.Constant(cap) for number in numbers if number.value > cap})
    for below, size in zip([1, *sizes], sizes, strict=False):
        for smaller in _smaller(size, below if indexing else 1):
            yield draft.edit({number: ast.Constant(smaller) for number in numbers if number.value == size})
    for number in numbers if not indexing else ():
        for smaller in _smaller(number.value):
            yield draft.edit({number: ast.Constant(smaller)})


def _numbers(draft: Draft, nodes: list[ast.expr]) -> list:
    constants = (node for node in nodes if isinstance(node, ast.Constant) and node not in draft.frozen)
    return [node for node in constants if type(node.value) is int and node.value > 1]


def _smaller(size: int, least: int = 1) -> list[int]:
    """Never zero, which would make the script invalid."""
    return sorted({option for option in (least, 2, 3, size // 8, size // 2) if least <= option < size})
