"""What a partitioned module asks of a vendor's code generators."""

from __future__ import annotations

from program.ir import Kind, Program


def offloaded(program: Program) -> set[tuple[str, str, str]]:
    """The compiler, the composite if any, and the operator of each call in an external function.

    A code generator may rightly fail on any other, since its vendor's patterns never give it one.
    """
    nodes = program.nodes
    waiting = [
        (index, str(node.attrs["Compiler"]), "")
        for index, node in enumerate(nodes)
        if node.kind is Kind.FUNCTION and "Compiler" in node.attrs
    ]
    seen = set(waiting)
    for index, compiler, composite in waiting:
        node = nodes[index]
        inside = str(node.attrs.get("Composite", composite)) if node.kind is Kind.FUNCTION else composite
        new = {(arg, compiler, inside) for arg in node.args} - seen
        seen |= new
        waiting += new
    return {
        (compiler, composite, nodes[index].name)
        for index, compiler, composite in seen
        if nodes[index].kind is Kind.CALL
    }
