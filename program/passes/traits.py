"""What a module holds, as far as it decides which passes may be given the module."""

from enum import Flag, auto
from functools import lru_cache

import networkx as nx

from program.ir import Kind, Node, Program
from program.types import DataType, FunctionType, RefType, TensorType, Type, TypeVariable, is_float, parts


class Trait(Flag):
    """Most say what a module may hold. Those that a pass `needs` say what it surely holds."""

    NONE = 0

    LETS = auto()
    BRANCHES = auto()
    GLOBALS = auto()  # functions other than `main`
    RECURSION = auto()
    CLOSURES = auto()  # function literals, other than kernels
    STORED_FUNCTIONS = auto()  # functions that are returned, or put in a `let`, a tuple or a constructor
    POLYMORPHISM = auto()
    REFERENCES = auto()
    DATA_TYPES = auto()
    ANY = auto()
    SHARING = auto()  # a call that is used twice with no `let`, which TVM calls the graph feature

    QNN_CANONICAL = auto()  # operators that qnn.CanonicalizeOps lowers
    QNN_LEGALIZED = auto()  # those that only qnn.Legalize does
    QNN = QNN_CANONICAL | QNN_LEGALIZED
    NORMALIZATIONS = auto()  # operators that have no kernel, because SimplifyInference removes them
    TRAINING_OUTPUTS = auto()  # such operators, which it removes only where field 0 is taken directly
    OTHER_FLOATS = auto()  # than float32

    # What only passes leave behind.
    UNTYPED = auto()
    REWRITTEN = auto()  # the calls are no longer just those of the program
    NEW_LAYOUTS = auto()
    LIFTED = auto()  # functions marked `Closure`, which only the rest of the vm's own pipeline understands
    CONTINUATIONS = auto()  # `main` takes a continuation
    DEVICES = auto()
    FUSED = auto()
    COMPOSITES = auto()
    REGISTERED = auto()  # the made-up compiler has told TVM its operators, which it may do once
    ANNOTATED = auto()
    PARTITIONS = auto()  # global functions for another compiler
    EMBEDDED_PARTITIONS = auto()  # the same, as literals
    EXTERN = auto()
    # The stages of Relax's fusion.
    LEGALIZED = auto()
    PATTERNED = auto()
    GROUPED = auto()
    UNJUDGED = auto()  # nothing says which values the module should give, or no executor here can run it


FUNCTIONAL = (
    Trait.RECURSION
    | Trait.CLOSURES
    | Trait.STORED_FUNCTIONS
    | Trait.POLYMORPHISM
    | Trait.REFERENCES
    | Trait.DATA_TYPES
)
BEYOND_DATAFLOW = FUNCTIONAL | Trait.BRANCHES | Trait.GLOBALS
# A module in the middle of a pipeline, which no executor takes.
STAGES = (
    Trait.CONTINUATIONS
    | Trait.FUSED
    | Trait.COMPOSITES
    | Trait.ANNOTATED
    | Trait.PARTITIONS
    | Trait.EMBEDDED_PARTITIONS
    | Trait.EXTERN
    | Trait.UNJUDGED
)
# A pass takes these only if its spec says so. Few know to keep a device annotation in its place.
SPECIAL = STAGES | Trait.UNTYPED | Trait.DEVICES
# A build removes these before any pass asks an operator for its fusion pattern, so they have none.
WITHOUT_PATTERN = Trait.QNN | Trait.NORMALIZATIONS
# These are lowered by looking at their operands or users, which a `let` or a parameter would hide.
NEED_NEIGHBOURS = Trait.QNN | Trait.TRAINING_OUTPUTS

_OF_KIND = {
    Kind.LET: Trait.LETS,
    Kind.IF: Trait.BRANCHES,
    Kind.REF_NEW: Trait.REFERENCES,
    Kind.CONSTRUCTOR: Trait.DATA_TYPES,
    Kind.MATCH: Trait.DATA_TYPES,
}
_OF_OPERATOR = {
    "nn.batch_norm": Trait.TRAINING_OUTPUTS,
    "nn.dropout": Trait.TRAINING_OUTPUTS,
    "nn.layer_norm": Trait.NORMALIZATIONS,
    "nn.group_norm": Trait.NORMALIZATIONS,
    "nn.instance_norm": Trait.NORMALIZATIONS,
    "nn.l2_normalize": Trait.NORMALIZATIONS,
    "qnn.conv2d_transpose": Trait.QNN_LEGALIZED,
    "qnn.simulated_quantize": Trait.NONE,
    "qnn.simulated_dequantize": Trait.NONE,
    "annotation.compiler_begin": Trait.ANNOTATED,
}
_OF_TYPE = {RefType: Trait.REFERENCES, DataType: Trait.DATA_TYPES, TypeVariable: Trait.POLYMORPHISM}
_ATOMS = (Kind.VAR, Kind.CONST, Kind.GLOBAL, Kind.PRELUDE, Kind.CONSTRUCTOR)
_GLOBAL_NAMES = (Kind.GLOBAL, Kind.PRELUDE)
# A module gets the whole prelude, however little of it is used.
_OF_PRELUDE = BEYOND_DATAFLOW & ~Trait.REFERENCES & ~Trait.STORED_FUNCTIONS | Trait.LETS
_PLAINLY_HIGHER_ORDER = ("map", "foldl", "foldr")  # they only call their function, or pass it on


@lru_cache(maxsize=8)
def traits_of(program: Program) -> Trait:
    traits = Trait.GLOBALS if len(program.functions) > 1 else Trait.NONE
    if any(each.in_prelude for each in program.definitions) or any(
        node.kind is Kind.PRELUDE for node in program.nodes
    ):
        traits |= _OF_PRELUDE
    if _is_recursive(program):
        traits |= Trait.RECURSION
    for type_ in {node.type for node in program.nodes}:
        for part in parts(type_):
            traits |= _of_type(part)
    for index, node in enumerate(program.nodes):
        traits |= _OF_KIND.get(node.kind, Trait.NONE)
        if node.kind is Kind.CALL:
            traits |= _OF_OPERATOR.get(
                node.name, Trait.QNN_CANONICAL if node.name.startswith("qnn.") else Trait.NONE
            )
        if node.kind is Kind.FUNCTION:
            traits |= _of_function(node, is_global=index in program.functions.values())
        if node.kind not in _ATOMS and len(program.users[index]) > 1:
            traits |= Trait.SHARING
        if _is_stored_function(program, index):
            traits |= Trait.STORED_FUNCTIONS
    return traits


def _of_type(type_: Type) -> Trait:
    if not isinstance(type_, TensorType):
        return _OF_TYPE.get(type(type_), Trait.NONE)
    traits = Trait.NONE if type_.is_static else Trait.ANY
    return traits | Trait.OTHER_FLOATS if type_.dtype != "float32" and is_float(type_.dtype) else traits


def _of_function(function: Node, is_global: bool) -> Trait:
    if "Compiler" in function.attrs:
        return Trait.PARTITIONS if is_global else Trait.EMBEDDED_PARTITIONS
    if "Composite" in function.attrs:
        return Trait.COMPOSITES
    if "Primitive" in function.attrs:
        return Trait.FUSED
    return Trait.NONE if is_global else Trait.CLOSURES


def _is_stored_function(program: Program, index: int) -> bool:
    """Whether this is a function with another use than being called or handed to a global function."""
    node = program.nodes[index]
    if node.kind not in (Kind.FUNCTION, *_GLOBAL_NAMES) and not isinstance(node.type, FunctionType):
        return False
    if node.kind is Kind.PRELUDE and node.name not in _PLAINLY_HIGHER_ORDER:
        return sum(isinstance(part, FunctionType) for part in parts(node.type)) != 1
    users = [program.nodes[user] for user in program.users[index]]
    if node.kind not in (Kind.FUNCTION, *_ATOMS) or any(user.kind is not Kind.APPLY for user in users):
        return True
    callees = [program.nodes[user.args[0]] for user in users if index in user.args[1:]]
    return any(node.kind is Kind.CONSTRUCTOR or callee.kind not in _GLOBAL_NAMES for callee in callees)


def _is_recursive(program: Program) -> bool:
    """Whether a function, global or bound by `let`, can reach itself."""
    if not any(node.kind in (Kind.GLOBAL, Kind.LET) for node in program.nodes):
        return False
    graph: nx.DiGraph[int] = nx.DiGraph()
    for index, node in enumerate(program.nodes):
        graph.add_edges_from((index, arg) for arg in node.args)
        if node.kind is Kind.GLOBAL and node.name in program.functions:
            graph.add_edge(index, program.functions[node.name])
        if node.kind is Kind.LET:
            graph.add_edge(node.args[0], node.args[1])
    return not nx.is_directed_acyclic_graph(graph)
