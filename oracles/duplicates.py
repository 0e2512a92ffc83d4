"""Decides whether two reduced failures are one fault."""

from collections.abc import Callable, Mapping

from oracles.cause import Cause
from oracles.signature import FailureKind
from program.case import SCHEDULE
from program.dialect import DIALECTS
from program.passes import ignores_operators, is_low_level

_CONTROLS = {dialect.control.executor for dialect in DIALECTS.values()}
_LOWERING = (None, "LegalizeOps", "FoldConstant")  # culprits that only run an operator's own code
_DTYPE_CLASSES = {"bfloat", "float", "integer"}
_WRONG_THEN_ILL_TYPED = ("values", "DiagnosticError")  # no kernel's values make a pass spoil the types
_VAGUE = ("DiagnosticError", "Assert fail:")
_BY_TARGET = ("Legalize", "qnn.Legalize", "AlterOpLayout")  # passes with code for each target
_FOLDING = {"FoldConstant", "DynamicToStatic"}  # the second runs the first
_EMPTY = {"in empty", "out empty"}


def explains(old: Cause, new: Cause) -> bool:
    """Whether one patch would probably fix both. In doubt it says yes, since duplicates cost trust."""
    verdicts = (rule(old, new) for rule in _RULES)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def supersedes(new: Cause, old: Cause) -> bool:
    """A fault that can give wrong results in silence is best reported by that symptom."""
    return new.signature.kind == FailureKind.MISMATCH != old.signature.kind


def explanation(new: Cause, known: Mapping[str, Cause]) -> str | None:
    """The name of a known cause that makes this one not worth a report."""
    return next(
        (name for name, old in known.items() if explains(old, new) and not supersedes(new, old)), None
    )


def _by_signature(old: Cause, new: Cause) -> bool | None:
    if old.signature.names_cause and old.signature == new.signature:
        return True
    if old.signature.is_untyped_operand and new.signature.is_untyped_operand:
        # Either the pass gives the call its types, or the operator's relation waits for them.
        is_same_pass = old.blamed is not None and old.blamed == new.blamed
        return is_same_pass or not old.trigger.families.isdisjoint(new.trigger.families)
    # A relation that does not trip over such an operand gives up, and the type checker complains.
    is_untyped = old.signature.is_untyped_operand or new.signature.is_untyped_operand
    if is_untyped and "DiagnosticError" in (old.signature.check, new.signature.check):
        return bool(old.blamed and old.blamed == new.blamed and ignores_operators(old.blamed)) or None
    return None


def _by_companions(old: Cause, new: Cause) -> bool | None:
    """Under some other config, each program of one operator fails just as the other does."""
    is_kin = len(old.trigger.families) == 1 and old.trigger.families == new.trigger.families
    is_mutual = old.signature in new.companions and new.signature in old.companions
    return (is_kin and is_mutual and not (old.blamed or new.blamed)) or None


def _by_mode(old: Cause, new: Cause) -> bool | None:
    if old.trigger.modes != new.trigger.modes:
        return False
    if "ill_typed" in old.trigger.modes:  # one check in the type relation, whatever follows without it
        return old.trigger.families == new.trigger.families
    return None


def _by_missing_feature(old: Cause, new: Cause) -> bool | None:
    """What is lacking for one operator or target is lacking in the same way for its kin."""
    first, second = old.trigger, new.trigger
    if old.signature.kind != new.signature.kind:
        return None
    is_worded_alike = old.signature.check == new.signature.check and " " in old.signature.check
    shared = first.peculiarities & second.peculiarities
    is_kin = bool(first.families) and first.families == second.families and old.blamed == new.blamed
    if old.signature.kind != FailureKind.UNSUPPORTED:
        # With no operator in either program, no operator's code is there to tell them apart.
        is_bare = not (first.families or second.families or old.signature.check.endswith(_VAGUE))
        is_named = is_bare or (old.signature.names_cause and new.signature.names_cause)
        return (is_worded_alike and is_named and (is_kin or bool(shared & (_EMPTY | _DTYPE_CLASSES)))) or None
    is_same_need = is_kin and _need_alike(old, new)
    is_same_table = old.signature.site == new.signature.site and old.signature.site.endswith(".cc")
    return bool(shared and (is_worded_alike or is_same_need or is_same_table)) or None


def _by_culprit(old: Cause, new: Cause) -> bool | None:
    first, second = old.trigger, new.trigger
    if not (old.blamed and new.blamed):
        return None
    is_signed_alike = old.signature == new.signature
    is_specific = old.signature.kind == FailureKind.ERROR and not old.signature.check.endswith(_VAGUE)
    # The same complaint about the same operator, or about any program, whichever passes make it.
    is_any = first.fits_any_program and second.fits_any_program
    if is_signed_alike and is_specific and (is_any or not first.families.isdisjoint(second.families)):
        return True
    # A pass has spoiled a chain of calls, and whichever call comes after it complains in its own words.
    are_errors = old.signature.kind == new.signature.kind == FailureKind.ERROR
    shorter, longer = sorted((first, second), key=lambda trigger: len(trigger.families))
    is_longer_chain = 1 < len(shorter.families) < len(longer.families) and shorter.by_types.is_part_of(longer)
    if are_errors and old.blamed == new.blamed and is_longer_chain:
        return True
    # The code behind a pass's own option, where it fails with no operator at all.
    has_option = any(f".{old.blamed}." in extra for extra in set(first.extras).intersection(second.extras))
    if has_option and old.blamed == new.blamed and not (first.families and second.families):
        return True
    if is_signed_alike and {old.blamed, new.blamed} == _FOLDING and first.families and first.is_like(second):
        return True
    # Each executor trips in its own way over what the pass has made of one program.
    is_cured_alike = old.blamed == new.blamed and old.workaround and old.workaround == new.workaround
    return bool(is_cured_alike and first.is_like(second) and old.signature in new.companions) or None


def _by_emulated_dtype(old: Cause, new: Cause) -> bool | None:
    """Reduction has tried float16, and operators have no code of their own for bfloat16."""
    return (
        all(
            "bfloat" in each.trigger.peculiarities
            and _is_after_graph_passes(each)
            and (each.signature.check == "values" or _is_erratic(each))
            for each in (old, new)
        )
        or None
    )


def _by_wide_sizes(old: Cause, new: Cause) -> bool | None:
    """An operator that takes its dtype from its sizes is mistyped after any pass that rewrites them."""
    is_spoiled = old.signature == new.signature and old.signature.check == "DiagnosticError"
    needs_them = "int64 sizes" in old.trigger.peculiarities & new.trigger.peculiarities
    return (is_spoiled and needs_them and not old.trigger.families.isdisjoint(new.trigger.families)) or None


def _by_device(old: Cause, new: Cause) -> bool | None:
    first, second = old.trigger, new.trigger
    is_same_pass = old.blamed == new.blamed and not (_is_after_graph_passes(old) or old.blamed in _BY_TARGET)
    if is_same_pass and old.signature == new.signature and not (first.schedule or second.schedule):
        return None  # the target only decides whether a call gets as far as that pass
    # Reduction has shown that the new one passes on `llvm`, or with the default schedule.
    if (second.target and not first.target) or (second.schedule and not first.schedule):
        kinds = {old.signature.kind, new.signature.kind}
        is_alike = first.families == second.families or _need_alike(old, new)
        is_alike &= len(kinds) == 1 or kinds == {FailureKind.ERROR, FailureKind.UNSUPPORTED}
        return is_alike and old.signature in new.companions and not first.fits_any_program
    if first.schedule and not (second.schedule and _are_nested(first.schedule, second.schedule)):
        return False
    if first.target and first.target.isdisjoint(second.target) and not first.schedule:
        return False
    return _share_schedule(old, new) or _share_target(old, new) or None


def _by_shared_code(old: Cause, new: Cause) -> bool | None:
    is_passed_on = any(_mistypes(*pair) or _computes_gradient(*pair) for pair in ((old, new), (new, old)))
    return is_passed_on or _share_machinery(old, new) or None


def _by_precision(old: Cause, new: Cause) -> bool | None:
    if not (old.loses_precision or new.loses_precision):
        return None
    is_kin = not old.trigger.families.isdisjoint(new.trigger.families)
    return is_kin and old.loses_precision == new.loses_precision


def _by_config(old: Cause, new: Cause) -> bool | None:
    """Where any program will do, only the configs are left to tell by."""
    first, second = old.trigger, new.trigger
    if not (first.fits_any_program or second.fits_any_program):
        return None
    is_within = set(second.configs) <= set(first.configs) and (second.configs or old.blamed == new.blamed)
    return first.is_like(second) and bool(is_within)


def _by_program(old: Cause, new: Cause) -> bool:
    # The old one passes without its peculiarities, so a wrong result that needs none of them is another.
    needs = old.trigger.peculiarities
    is_wrong_alone = old.signature.kind == new.signature.kind == FailureKind.MISMATCH and not new.blamed
    if is_wrong_alone and needs and needs.isdisjoint(new.trigger.peculiarities):
        return False
    is_same_use = old.trigger.families == new.trigger.families and _need_alike(old, new)
    if (
        is_same_use
        and not (old.blamed or new.blamed)
        and FailureKind.ERROR in (old.signature.kind, new.signature.kind)
    ):
        return True  # the operator's code trips over that use at one line or another
    return _brings_about(old, new) or _brings_about(new, old)


# The first that has an opinion decides.
_RULES: tuple[Callable[[Cause, Cause], bool | None], ...] = (
    _by_signature,
    _by_missing_feature,
    _by_companions,
    _by_mode,
    _by_culprit,
    _by_emulated_dtype,
    _by_wide_sizes,
    _by_device,
    _by_shared_code,
    _by_precision,
    _by_config,
    _by_program,
)


def _need_alike(one: Cause, other: Cause) -> bool:
    """Whether one needs something peculiar, and the other needs that too, with at most more attributes."""
    first, second = one.trigger.peculiarities, other.trigger.peculiarities
    is_alike = bool(first and second) and one.trigger.is_dynamic == other.trigger.is_dynamic
    return is_alike and _are_nested(first, second) and _DTYPE_CLASSES.isdisjoint(first ^ second)


def _is_erratic(cause: Cause) -> bool:
    signature, trigger = cause.signature, cause.trigger
    is_plain = not (signature.names_cause or trigger.target or trigger.schedule)
    return is_plain and signature.check in ("SIGABRT", "SIGSEGV")


def _is_after_graph_passes(cause: Cause) -> bool:
    return not cause.blamed or is_low_level(cause.blamed)


def _mistypes(root: Cause, other: Cause) -> bool:
    """A kernel of another type than its call shows in each pass that lowers it, and upsets each user."""
    if not (_is_mistyped(root) and len(root.trigger.families) == 1):
        return False
    if _is_mistyped(other):
        return root.trigger.families == other.trigger.families
    is_upset = other.signature.kind in (FailureKind.ERROR, FailureKind.UNSUPPORTED)
    is_upset &= other.blamed in _LOWERING or (
        root.trigger.is_particular and root.trigger.is_part_of(other.trigger)
    )
    return is_upset and root.trigger.families < other.trigger.families


def _computes_gradient(root: Cause, other: Cause) -> bool:
    kernels = {f"{name}_grad" for name in other.trigger.operators}
    is_used = other.blamed == "FirstOrderGradient" and not kernels.isdisjoint(root.trigger.operators)
    return is_used and not root.blamed and _fail_alike(root, other)


def _is_mistyped(cause: Cause) -> bool:
    is_wrong = cause.signature.kind == FailureKind.MISMATCH and cause.signature.check != "values"
    return is_wrong and cause.blamed in _LOWERING


def _share_machinery(one: Cause, other: Cause) -> bool:
    """Whether both point at one part of TVM that serves all operators, so that theirs do not matter."""
    if not _fail_alike(one, other):
        return False
    first, second = one.trigger, other.trigger
    if any(map(is_low_level, set(first.extras) & set(second.extras))) and (
        one.signature == other.signature or first.fits_any_program or second.fits_any_program
    ):
        return True  # both need the same option of the TIR pipeline
    shared = first.peculiarities & second.peculiarities
    is_after_relay = _is_after_graph_passes(one) and _is_after_graph_passes(other)
    if is_after_relay and shared and _CONTROLS.intersection(one.spared, other.spared):
        return True  # the operators themselves are right, or the plainest executor would fail too
    if one.blamed is None or one.blamed != other.blamed:
        is_same_way = one.only_on == "aot" or one.signature == other.signature
        return is_after_relay and is_same_way and one.only_on == other.only_on != ""
    if one.signature.kind != other.signature.kind:
        return False
    if one.signature == other.signature and one.signature.kind == FailureKind.CRASH:
        return True  # a build with no symbols tells no more than the pass
    if first.fits_any_program or second.fits_any_program or (first.needs_scalar and second.needs_scalar):
        return True
    is_wrong = one.signature.kind == FailureKind.MISMATCH
    return ignores_operators(one.blamed) and (
        is_wrong or bool(shared) or not (first.peculiarities and second.peculiarities)
    )


def _share_schedule(one: Cause, other: Cause) -> bool:
    """Only AutoTVM has code for each operator. The other sources, and what lowers their loops, serve all."""
    first, second = one.trigger.schedule, other.trigger.schedule
    is_shared = bool(first) and _are_nested(first, second) and f"{SCHEDULE}AutoTVM" not in first
    return is_shared and _fail_alike(one, other)


def _are_nested(first: set[str], second: set[str]) -> bool:
    return first <= second or second <= first


def _share_target(one: Cause, other: Cause) -> bool:
    """A code generator that mishandles a dtype does so for every operator."""
    first, second = one.trigger, other.trigger
    dtypes = first.peculiarities & second.peculiarities & _DTYPE_CLASSES
    is_late = _is_after_graph_passes(one) and _is_after_graph_passes(other)
    return bool(first.target & second.target and dtypes) and is_late and _fail_alike(one, other)


def _fail_alike(one: Cause, other: Cause) -> bool:
    both_named = one.signature.names_cause and other.signature.names_cause
    return _symptom(one) == _symptom(other) and not both_named


def _brings_about(root: Cause, other: Cause) -> bool:
    """Whether `other` is `root` again, in a program or a pipeline with more in it."""
    if root.signature.kind == other.signature.kind == FailureKind.UNSUPPORTED:
        return root.signature.site == other.signature.site and root.trigger.families == other.trigger.families
    if root.blamed not in (None, other.blamed):
        return False
    if (
        other.blamed
        and not root.blamed
        and (root.signature.check, other.signature.check) == _WRONG_THEN_ILL_TYPED
    ):
        return False
    same_families = root.trigger.families == other.trigger.families
    is_inside = root.trigger.is_part_of(other.trigger)
    both_named = root.signature.names_cause and other.signature.names_cause
    if _symptom(root) == _symptom(other) and not both_named:
        if root.blamed or other.blamed or not other.trigger.configs:
            return is_inside or (same_families and root.blamed == other.blamed)
        if not (other.trigger.levels <= root.trigger.levels or root.signature in other.companions):
            return False
        needs, other_needs = root.trigger.peculiarities, other.trigger.peculiarities
        return is_inside or (same_families and (needs == other_needs or not needs.isdisjoint(other_needs)))
    # Under another config the program fails just as `root` does, so its further calls only pass that on.
    if is_inside and root.signature in other.companions and other.workaround in (None, root.workaround):
        return True
    if not same_families:
        return False
    if root.blamed != other.blamed:  # a pass trips over a call that would have failed without it too
        return root.signature in other.companions and not other.workaround
    # An attribute that is ignored, say, ends in many ways. That an operator is the same says too little.
    return is_inside and (root.trigger.is_particular or (root.blamed is not None and not both_named))


def _symptom(cause: Cause) -> str:
    """A kernel that is handed the wrong buffer may complain, crash or give wrong values."""
    signature = cause.signature
    is_vague = signature.kind in (FailureKind.CRASH, FailureKind.ERROR) and not signature.names_cause
    return FailureKind.MISMATCH if is_vague else signature.kind
