"""What a partitioned module asks of a vendor's code generators."""

from program.ir import Kind, Node, Program


def offloaded(program: Program) -> set[tuple[str, ...]]:
    """With its compiler, each lone operator and each whole composite in an external function.

    A code generator may rightly fail on anything else, since its vendor's patterns never give it that.
    """
    found: set[tuple[str, ...]] = set()
    for function in program.nodes:
        if function.kind is Kind.FUNCTION and "Compiler" in function.attrs:
            parts = [_spelled(program, part) for part in _work_in(program, function)]
            found |= {(str(function.attrs["Compiler"]), *part) for part in parts or [()]}
    return found


def _spelled(program: Program, part: Node) -> tuple[str, ...]:
    if part.kind is Kind.CALL:
        return (part.name,)
    return str(part.attrs["Composite"]), *sorted(node.name for node in _work_in(program, part))


def _work_in(program: Program, function: Node) -> list[Node]:
    """Its calls and composites, without what lies inside the composites."""
    work, waiting, seen = [], list(function.args), set(function.args)
    for node in (program.nodes[index] for index in waiting):
        is_composite = node.kind is Kind.FUNCTION and "Composite" in node.attrs
        if is_composite or node.kind is Kind.CALL:
            work.append(node)
        if not is_composite:
            waiting += set(node.args) - seen
            seen.update(node.args)
    return work
