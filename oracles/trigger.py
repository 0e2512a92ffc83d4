"""What is essential in a reduced case, as a pattern to look for in other programs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx
from networkx.algorithms.isomorphism import DiGraphMatcher

from program.case import MODES, SCHEDULE, TARGET, Case, Config
from program.ir import Kind, Node, Program
from program.operators import family, registry
from program.serial import storable
from program.types import tensors

# The minimizer puts this in the place of any call whose operator does not matter.
ANY_OPERATOR = "copy"
_ORDINARY = re.compile(r"call|family=.*|(in|out) (integer|dynamic)|out bool|constant .*")
_OF_TYPES = re.compile(r"call|op=|family=|in |out ")
# Code that overlooks one of these attributes overlooks the other too.
_TWINS = {"kernel_layout": "data_layout", "center": "scale"}
_PLUMBING = (Kind.TUPLE, Kind.ITEM)


@storable
@dataclass(frozen=True)
class Trigger:
    """Each node lists traits that it must have. Whatever reduction could remove is no trait."""

    nodes: tuple[tuple[str, ...], ...]
    edges: tuple[tuple[int, int], ...]
    configs: tuple[tuple[str, int], ...]  # the (executor, opt level) pairs that fail
    extras: tuple[str, ...] = ()  # any config that has all of these among its own fails too

    @staticmethod
    def of(case: Case, configs: tuple[tuple[str, int], ...], extras: Iterable[str] = ()) -> Trigger:
        graph = dataflow(case.program, case.config.bound)
        # An input tells nothing, unless it ties two calls together.
        kept = [n for n, traits in graph.nodes(data="traits") if traits or graph.out_degree(n) > 1]
        position = {node: place for place, node in enumerate(kept)}
        edges = tuple((position[source], position[user]) for source, user in graph.subgraph(kept).edges)
        nodes = tuple(tuple(sorted(graph.nodes[node]["traits"])) for node in kept)
        return Trigger(nodes, edges, configs, tuple(sorted(extras)))

    @property
    def by_types(self) -> Trigger:
        """Only its operators and dtypes: the traits to trust where the others have not been reduced."""
        return replace(self, nodes=tuple(tuple(filter(_OF_TYPES.match, traits)) for traits in self.nodes))

    def narrowed_by(self, other: Trigger) -> Trigger:
        """Its operators, and of its other traits those of a kind that is essential in `other`."""
        kinds = {trait for traits in other.widened.nodes for trait in traits}
        nodes = (
            tuple(
                trait for trait in traits if trait.startswith("op=") or kinds.intersection(_widened((trait,)))
            )
            for traits in self.nodes
        )
        return replace(self, nodes=tuple(nodes))

    def guess_at(self, program: Program, named: str) -> Trigger | None:
        """Guess, with no reduction, which call of another program hit the same fault as this single call.

        It is the one that the error message names, or else the only one of the same family.
        """
        wanted = {f"op={named}"} if named else {f"family={name}" for name in self.families}
        found = [
            tuple(sorted(traits)) for _, traits in dataflow(program).nodes(data="traits") if wanted & traits
        ]
        guess = replace(self, nodes=tuple(found)).by_types
        if len(self.nodes) != 1 or len(found) != 1:
            return None
        if named:  # what mattered about the first operator is taken to matter about this one
            shared = set(self.nodes[0]).intersection(guess.nodes[0])
            return replace(guess, nodes=((*sorted(shared), f"op={named}"),))
        return guess.widened if guess.is_particular else None

    @property
    def operators(self) -> list[str]:
        return sorted({trait[3:] for traits in self.nodes for trait in traits if trait.startswith("op=")})

    @property
    def families(self) -> frozenset[str]:
        return frozenset(t[7:] for traits in self.nodes for t in traits if t.startswith("family="))

    @cached_property
    def widened(self) -> Trigger:
        """The same pattern for every operator of the same families, at any rank and attribute value."""
        return replace(self, nodes=tuple(tuple(sorted(_widened(traits))) for traits in self.nodes))

    @property
    def is_particular(self) -> bool:
        """Whether it asks for more than one operator, used in an ordinary way."""
        traits = [trait for traits in self.widened.nodes for trait in traits]
        return len(self.nodes) > 1 or not all(_ORDINARY.fullmatch(trait) for trait in traits)

    @property
    def peculiarities(self) -> set[str]:
        """The attributes, kinds of dtype and constructs that it needs."""
        traits = (
            trait for traits in self.widened.nodes for trait in traits if not _ORDINARY.fullmatch(trait)
        )
        traits = (_TWINS.get(trait, trait) for trait in traits)
        return {
            re.sub(r"^(in|out) (?:(float|bfloat)\d+|(u?int\d+|unsigned|bool))", _dtype_class, trait)
            for trait in traits
        }

    @property
    def is_dynamic(self) -> bool:
        return any("in dynamic" in traits for traits in self.nodes)

    @property
    def needs_scalar(self) -> bool:
        return any("rank=0" in traits for traits in self.nodes)

    @property
    def levels(self) -> set[int]:
        return {level for _, level in self.configs}

    @property
    def fits_any_program(self) -> bool:
        return self.nodes in ((), (("call",),))

    @cached_property
    def _pattern(self) -> nx.DiGraph:
        pattern = nx.DiGraph(self.edges)
        pattern.add_nodes_from(
            (place, {"traits": frozenset(traits)}) for place, traits in enumerate(self.nodes)
        )
        return pattern

    def is_part_of(self, other: Trigger) -> bool:
        # Without an operator, a pattern is part of too many others.
        return self.is_like(other) or (
            bool(self.families) and self.widened.find(other.widened._pattern) is not None
        )

    def is_like(self, other: Trigger) -> bool:
        return sorted(self.widened.nodes) == sorted(other.widened.nodes)

    def applies_to(self, config: Config) -> bool:
        executor = "graph" if config.executor == "aot" else config.executor  # they run the same passes
        pairs = {(config.executor, config.opt_level), (executor, config.opt_level)}
        return self.is_asked_for(config) or not (config.ill_typed or pairs.isdisjoint(self.configs))

    def is_asked_for(self, config: Config) -> bool:
        """Whether the config's own steps or modes bring the fault, so that no pass setting avoids it."""
        return bool(self.extras) and config.extras.issuperset(self.extras)

    @property
    def modes(self) -> set[str]:
        return set(MODES).intersection(self.extras)

    @property
    def target(self) -> set[str]:
        """The traits of a target that it needs."""
        return {extra for extra in self.extras if extra.startswith(TARGET)}

    @property
    def schedule(self) -> set[str]:
        """The source of schedules that it needs, and the moves."""
        return {extra for extra in self.extras if extra.startswith(SCHEDULE)}

    def find(self, graph: nx.DiGraph) -> list[int] | None:
        """The nodes of one match in a program's `dataflow`."""
        present = [traits for _, traits in graph.nodes(data="traits")]
        if not all(any(traits.issuperset(needed) for traits in present) for needed in self.nodes):
            return None
        if not self.nodes:
            return []
        matcher = DiGraphMatcher(
            graph, self._pattern, lambda node, wanted: wanted["traits"] <= node["traits"]
        )
        return next((sorted(match) for match in matcher.subgraph_monomorphisms_iter()), None)


def _dtype_class(found: re.Match[str]) -> str:
    return found[2] or "integer"


def _widened(traits: tuple[str, ...]) -> Iterator[str]:
    for trait in traits:
        if not trait.startswith(("op=", "rank")):
            yield trait if trait.startswith("family=") else trait.partition("=")[0]


def dataflow(program: Program, bound: tuple[str, ...] = ()) -> nx.DiGraph:
    """The nodes with their traits. Edges run from a value to its users, straight through tuples."""
    graph = nx.DiGraph()
    sources: list[set[int]] = []
    constant: list[bool] = []
    wide: list[bool] = []  # whether sizes of int64 reach it
    for index, node in enumerate(program.nodes):
        is_bound = node.kind is Kind.VAR and node.name in bound
        folds = bool(node.args) and all(constant[arg] for arg in node.args)
        constant.append(node.kind is Kind.CONST or is_bound or folds)
        wide.append(bool(node.int64_sizes) or any(wide[arg] for arg in node.args))
        feeding = set().union(*(sources[arg] for arg in node.args))
        if node.kind in _PLUMBING or index == program.functions["main"]:
            sources.append(feeding)
            continue
        sources.append({index})
        traits = set(_traits(program, node)) | {
            f"constant {i}" for i, arg in enumerate(node.args) if constant[arg]
        }
        traits |= {"int64 sizes"} if wide[index] and node.kind is Kind.CALL else set()
        graph.add_node(index, traits=frozenset(traits))
        graph.add_edges_from((source, index) for source in sorted(feeding))
    if program.nodes[program.result].kind is not Kind.CALL:
        graph.add_node(program.functions["main"], traits=frozenset(_result_traits(program)))
    return graph


def _result_traits(program: Program) -> Iterator[str]:
    result = program.nodes[program.result]
    if result.kind is Kind.TUPLE:
        yield "returns a tuple"
        yield from (f"returns a tuple with a {program.nodes[field].kind}" for field in result.args)
        if len(set(result.args)) < len(result.args):
            yield "returns one value twice"
    elif result.kind is Kind.CONST:
        yield "returns a constant"
        yield from ("out empty" for tensor in tensors(result.type) if 0 in tensor.shape)


def _traits(program: Program, node: Node) -> Iterator[str]:
    if node.kind in (Kind.VAR, Kind.CONST):
        return
    yield str(node.kind)
    if node.kind is not Kind.CALL:
        return
    if node.name != ANY_OPERATOR:
        yield from (f"op={node.name}", f"family={family(node.name)}")
    operands = [tensor for arg in node.args for tensor in tensors(program.nodes[arg].type)]
    for role, types in (("in", operands), ("out", tensors(node.type))):
        for tensor in types:
            yield from (f"{role} {trait}" for trait in _dtype_traits(tensor.dtype))
            if not tensor.is_static:
                yield f"{role} dynamic"
            if 0 in tensor.shape:
                yield f"{role} empty"
    spec = registry().get(node.name)
    for data in operands[spec.data if spec else 0 :][:1] if node.name != ANY_OPERATOR else ():
        yield from (f"rank>={rank}" for rank in range(2, len(data.shape) + 1)) if data.shape else ["rank=0"]
    defaults = spec.defaults if spec else {}
    for name, value in node.attrs.items():
        if "dtype" not in name and name in defaults and defaults[name] != value:
            yield f"{name}={value}" if isinstance(value, str) else name


def _dtype_traits(dtype: str) -> list[str]:
    """Reduction tries float32, int32 and uint32, so each of those stands for its whole class."""
    classes = ["integer"] * ("int" in dtype) + ["unsigned"] * dtype.startswith("u")
    return classes if dtype.endswith("32") else [*classes, dtype]
