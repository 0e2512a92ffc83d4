"""Each feature of the language is generated, runs on real TVM, agrees with the reference, and reduces."""

import itertools
from dataclasses import replace

import pytest

from benchmarks.typecheck import misprediction
from generators.language import constructs
from generators.programs import Vocabulary, draw_program
from harness.outcome import Status
from minimizer.reductions import structure
from minimizer.subject import Subject
from oracles.values import Reference
from program import prelude
from program.case import Config, can_execute
from program.choices import Choices
from program.editing import Editor
from program.estimate import leaves
from program.evaluator import evaluate, plain
from program.ir import Kind, subpatterns
from program.operators import registry
from program.script import Script
from program.types import FunctionType, tensors
from tests.test_reduction import reduced

PLAIN = Vocabulary(("negative", "tanh", "multiply"), ("float32",), max_calls=2, motifs=())
VM, DEBUG = Config("vm", 2), Config("debug", 1)
# The vm has no references, fails on a function that is marked `Inline`, and crashes on a `zip` of two pairs.
NOT_ON_VM = ("references", "inline_function")


def drawn(vocabulary=PLAIN, count=400, **changes):
    return (draw_program(Choices.seeded(n), replace(vocabulary, **changes)) for n in range(count))


def nodes(case, kind):
    return [node for node in case.program.nodes if node.kind is kind]


def is_static(case):
    return all(case.program.nodes[param].type.is_static for param in case.program.params)


def example(construct, wanted=lambda case: True):
    """Among the first programs that fit, the one with the fewest kernels to build."""
    fitting = (case for case in drawn(constructs=(construct,)) if is_static(case) and wanted(case))
    return min(itertools.islice(fitting, 4), key=lambda case: len(case.program.calls))


def assert_agrees(worker, case, config):
    outcome = worker.run(case, config)
    assert outcome.status is Status.OK, outcome.log[-1500:]
    for inputs, result in zip((case.inputs, *case.other_inputs), outcome.results, strict=True):
        reference = Reference(replace(case, inputs=inputs, other_inputs=()))
        assert reference.evaluation().is_defined
        assert all(leaf.is_known for leaf in leaves(reference.evaluation().result))
        assert reference.compare(config, result) is None


def has(*kinds):
    return lambda case: all(nodes(case, kind) for kind in kinds)


def passes(kind):
    """Whether a node of this kind is handed on as a value."""

    def check(case):
        users = nodes(case, Kind.APPLY)
        return any(case.program.nodes[arg].kind is kind for user in users for arg in user.args[1:])

    return check


def repeats(case):
    """Whether the counter that `main` passes makes the loop go round more than once."""
    values, program = evaluate(case).values, case.program
    counters = (node.args[1] for node in nodes(case, Kind.APPLY))
    return any(
        program.nodes[each].type == prelude.COUNT and each in values and values[each].array > 1
        for each in counters
    )


def captures(case):
    open_variables, program = Subject(case).open_variables, case.program
    inner = (index for index, node in enumerate(program.nodes) if node.kind is Kind.FUNCTION)
    return any(open_variables[index] for index in inner)


def functions(case):
    return [node for node in case.program.nodes[:-1] if isinstance(node.type, FunctionType)]


FEATURES = {
    "let": has(Kind.LET),
    "unused_let": lambda case: any(not case.program.users[let.args[0]] for let in nodes(case, Kind.LET)),
    "branch": has(Kind.IF),
    "global_loop": repeats,
    "mutual_recursion": lambda case: repeats(case) and len(case.program.functions) == 3,
    "local_loop": lambda case: repeats(case) and captures(case),
    "global_function": has(Kind.GLOBAL),
    "inline_function": lambda case: any(function.attrs.get("Inline") for function in functions(case)),
    "many_parameters": lambda case: any(len(function.type.params) > 5 for function in functions(case)),
    "tuple_parameter": passes(Kind.TUPLE),
    "unused_function": lambda case: len(case.program.functions) == 2 and not nodes(case, Kind.GLOBAL),
    "closure": has(Kind.LET, Kind.APPLY),
    "returned_closure": captures,
    "chosen_function": lambda case: any(function.kind is Kind.IF for function in functions(case)),
    "higher_order": passes(Kind.FUNCTION),
    "global_as_value": passes(Kind.GLOBAL),
    "polymorphic": lambda case: any(function.type.variables for function in functions(case)),
    "references": has(Kind.REF_NEW, Kind.REF_READ, Kind.REF_WRITE),
    "match": lambda case: len(nodes(case, Kind.CLAUSE)) > 1,
    "tuple_match": has(Kind.MATCH),
    "constructor_as_value": passes(Kind.CONSTRUCTOR),
    "tree": lambda case: len(nodes(case, Kind.CONSTRUCTOR)) > 1,
    "list": has(Kind.PRELUDE, Kind.CONSTRUCTOR),
    "combinator": has(Kind.PRELUDE, Kind.FUNCTION),
}


@pytest.mark.parametrize("construct", constructs())
def test_a_construct_runs_and_agrees_with_the_reference(worker, construct):
    case = example(construct, FEATURES[construct])
    assert misprediction(worker, case) is None
    zips = any(node.name == "zip" for node in nodes(case, Kind.PRELUDE))
    assert_agrees(worker, case, DEBUG if construct in NOT_ON_VM or zips else VM)


@pytest.fixture(scope="module")
def prelude_programs():
    return [case for case in drawn(constructs=("list", "combinator"), count=150) if is_static(case)]


@pytest.mark.parametrize("name", prelude.FUNCTIONS)
def test_a_reference_agrees_with_the_prelude_as_tvm_defines_it(worker, prelude_programs, name):
    using = [case for case in prelude_programs if name in (node.name for node in nodes(case, Kind.PRELUDE))]
    assert using
    for case in using[:1]:
        script = Script(case)
        # In the module that comes back, the prelude's functions are ordinary ones, with their bodies.
        lifted = replace(
            case, program=worker.execute(script.typed_module(), script.arrays.large, lift="all").module
        )
        assert not nodes(lifted, Kind.PRELUDE)
        assert Reference(case).compare(DEBUG, plain(evaluate(lifted).result)) is None


@pytest.mark.parametrize("operator", ["sum", "nn.dense", "concatenate", "transpose"])
def test_any_dimensions_run_at_several_sizes(worker, operator):
    cases = drawn(operators=(operator,), constructs=(), passes=("FlexibleShapeDispatch",))
    case = next(case for case in cases if len(case.other_inputs) == 2 and len(case.program.calls) == 1)
    every = (case.inputs, *case.other_inputs)
    assert len({tuple(array.shape for array in inputs.values()) for inputs in every}) == 3
    assert_agrees(worker, case, VM)


def test_any_reaches_many_operators_with_the_types_that_tvm_infers(worker):
    cases = list(drawn(Vocabulary(), count=45, motifs=(), passes=("FlexibleShapeDispatch",)))
    assert [problem for case in cases if (problem := misprediction(worker, case))] == []
    reached = {
        call.name
        for case in cases
        for call in nodes(case, Kind.CALL)
        if any(not tensor.is_static for arg in call.args for tensor in tensors(case.program.nodes[arg].type))
    }
    assert sum(not registry()[name].elementwise for name in reached) >= 25
    assert any(
        1 in array.shape for case in cases for inputs in case.other_inputs for array in inputs.values()
    )


def test_graph_only_programs_suit_the_graph_executor():
    cases = list(drawn(count=40, graph_only=True))
    assert all(can_execute("graph", case.program) for case in cases)
    assert any(nodes(case, Kind.LET) for case in cases)


def test_aiming_at_a_pass_favours_its_construct():
    aimed, unaimed = (drawn(count=40, passes=passes) for passes in (("Inline",), ()))
    assert (
        sum(map(FEATURES["inline_function"], aimed)) > 30 > 5 > sum(map(FEATURES["inline_function"], unaimed))
    )


def test_a_skipped_operator_is_no_helper_either():
    cases = list(drawn(count=60, skipped=("subtract",), passes=("PartialEvaluate",)))
    assert not any("subtract" in case.program.operators for case in cases)
    assert sum(map(has(Kind.LET), cases)) > 10


def test_the_branch_that_does_not_run_is_defined_too():
    for case in drawn(count=60, operators=("divide", "subtract"), dtypes=("int32",), constructs=("branch",)):
        for index, node in enumerate(case.program.nodes):
            if node.kind is Kind.IF:
                editor = Editor(case)
                editor.change(index, args=(node.args[0], node.args[2], node.args[1]))
                editor.result = index
                assert evaluate(editor.finish()).is_defined


@pytest.mark.parametrize(
    "construct", ["let", "local_loop", "mutual_recursion", "closure", "references", "match", "list"]
)
def test_a_fault_inside_a_construct_reduces_to_the_call(construct):
    def is_inside(case):
        calls = [index for index in case.program.calls if case.program.nodes[index].name == "tanh"]
        return len(calls) == 1 and Subject(case).open_variables[calls[0]]

    case = replace(example(construct, is_inside), configs=(VM,))
    best, tests = reduced(case, lambda case: "tanh" in case.program.operators)
    assert [node.kind for node in best.program.nodes] == [Kind.VAR, Kind.CALL, Kind.FUNCTION]
    assert tests < 80


def test_a_match_loses_the_patterns_that_the_fault_does_not_need():
    case = replace(example("tree", FEATURES["tree"]), configs=(VM,))
    best, _ = reduced(case, lambda case: any(len(match.args) > 1 for match in nodes(case, Kind.MATCH)))
    assert [clause.attrs["pattern"] for clause in nodes(best, Kind.CLAUSE)] == [("any",)]


def test_data_types_lose_the_constructors_and_fields_that_the_fault_does_not_need(worker):
    def nests(case):
        patterns = (clause.attrs["pattern"] for clause in nodes(case, Kind.CLAUSE))
        return any(sum(part[0] == "constructor" for part in subpatterns(each)) > 1 for each in patterns)

    def fails(case):
        return nests(case) and worker.run(case, DEBUG).status is Status.OK

    case = replace(
        example("match", lambda case: nests(case) and len(case.program.definitions) > 2), configs=(DEBUG,)
    )
    best, _ = reduced(case, fails)
    declared = [fields for each in best.program.definitions for _, fields in each.constructors]
    assert len(best.program.definitions) == 2
    assert sum(map(len, declared)) == 1
    assert len(declared) <= 4  # one of each type to match, and at most another to build


def test_inlining_leaves_effects_in_their_order():
    case = example("references")
    candidates = [editor.finish() for editor in structure.inline(Subject(example("let")))]
    assert any(not nodes(candidate, Kind.LET) for candidate in candidates)
    for editor in structure.inline(Subject(case)):
        program = editor.finish().program
        for index, node in enumerate(program.nodes):
            if node.kind is Kind.REF_READ:
                assert [program.nodes[user].args[1] for user in program.users[index]] == [index]


def test_reduction_gives_up_early_on_a_recursion_that_it_has_made_endless(monkeypatch):
    case, evaluations = replace(example("local_loop", repeats), configs=(VM,)), []

    def recorded(*arguments):
        evaluations.append(evaluate(*arguments))
        return evaluations[-1]

    monkeypatch.setattr("minimizer.subject.evaluate", recorded)
    reduced(case, lambda case: bool(nodes(case, Kind.IF) and nodes(case, Kind.LET)))
    longest = max(evaluations, key=lambda each: each.applications)
    assert "main" in longest.undefined and 100 < longest.applications < 200
