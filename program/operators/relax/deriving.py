"""Makes the spec of a Relax operator from that of its Relay counterpart."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from program.discovery import listed_in
from program.operators.site import Draft, Site
from program.operators.spec import Operator, given, require

PREFIX = "relax."
Base = Callable[..., Any]  # the first parameter of a `meaning`; see `adapted`
_LIKE_REFERENCE = ("reference", "terms", "scale", "critical", "bounds")


@dataclass(frozen=True)
class Derived(Operator):
    origin: str = ""  # the Relay operator
    # (site, *its operands, **all its attributes) -> the same call in Relax. Raises `Undefined`.
    translate: Callable[..., Draft] | None = None


@cache
def _relay_specs() -> dict[str, Operator]:
    return listed_in("program.operators", "SPECS")


def relay(name: str) -> Operator:
    """The registry cannot be asked while it is still importing its modules."""
    return _relay_specs()[name]


def unchanged(_: Site, *operands: Any, **attrs: Any) -> Draft:
    """The `translate` of a call that both dialects make alike."""
    return operands, attrs


def native(name: str, *definition: Any, **facts: Any) -> Operator:
    """The spec of an operator that Relay lacks. The arguments are those of `Operator`."""
    facts.setdefault("any_operands", "data")
    return Operator(PREFIX + name, *definition, **facts)


def adapted(
    name: str,
    origin: str,
    meaning: Callable[..., Any],
    translate: Callable[..., Draft] | None = None,
    *,
    undrawn: Sequence[str] = (),
    origin_facts: Mapping[str, Any] | None = None,
    **facts: Any,
) -> Derived:
    """`meaning(base, *operands, **attrs)` has the Relax call's signature, and makes the Relay call of `base`.

    That is the origin's reference, or any other function of its spec that is called like one. Without a
    `draw` among the facts, the origin's draws are translated, less the attributes `undrawn`.
    `origin_facts` replace the origin's own, and are called as those are.
    """
    base = dataclasses.replace(relay(origin), **origin_facts or {})
    own = list(inspect.signature(meaning).parameters.values())[1:]
    dtypes = inspect.Parameter("dtypes", inspect.Parameter.KEYWORD_ONLY)
    wants_dtypes = any(parameter.name == "dtypes" for parameter in own)

    def through(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*operands: Any, dtypes: Sequence[str], **attrs: Any) -> Any:
            def call_base(*operands: Any, dtypes: Sequence[str] = dtypes, **attrs: Any) -> Any:
                return function(*operands, **base.keywords(attrs, dtypes))

            return meaning(call_base, *operands, **attrs, **{"dtypes": dtypes} if wants_dtypes else {})

        call.__signature__ = inspect.Signature(own + [dtypes] * (not wants_dtypes))  # type: ignore[attr-defined]
        return call

    def draw(site: Site, original: Callable[[Site], Draft] = base.draw) -> Draft:
        operands, attrs = original(site)
        kept = {key: value for key, value in given(attrs).items() if key not in undrawn}
        assert translate
        return translate(site, *operands, **base.defaults | kept)

    fields = {field.name: getattr(base, field.name) for field in dataclasses.fields(base)}
    fields |= {key: through(fields[key]) for key in _LIKE_REFERENCE if callable(fields[key])}
    family = base.family and PREFIX + base.family
    fields |= {"name": PREFIX + name, "draw": draw, "spell": None, "family": family, "any_operands": "data"}
    fields["draw_last"] = base.draw_last and translate and partial(draw, original=base.draw_last)
    return Derived(**fields | facts, origin=origin, translate=translate)


def alike(
    origin: str,
    name: str = "",
    *,
    renamed: Mapping[str, str] | None = None,
    negated: Mapping[str, str] | None = None,
    defaults: Mapping[str, Any] | None = None,
    without: Sequence[str] = (),
    check: Callable[..., None] | None = None,
    **facts: Any,
) -> Derived:
    """The same operands, and the same attributes apart from those listed.

    `renamed` and `negated` give Relax's names for Relay's, `defaults` has those of Relax's that differ, and
    Relax is `without` some. `check` is called like the reference, and refuses what only Relay takes.
    """
    base, flags = relay(origin), negated or {}
    names = {**(renamed or {}), **flags}
    originals = {new: old for old, new in names.items()}

    def meaning(call: Callable[..., Any], *operands: Any, dtypes: Sequence[str], **attrs: Any) -> Any:
        if check:
            check(*operands, **attrs, dtypes=dtypes)
        pairs = ((originals.get(key, key), value) for key, value in attrs.items())
        return call(*operands, **{key: not value if key in flags else value for key, value in pairs})

    def translate(_: Site, *operands: Any, **attrs: Any) -> Draft:
        for key in without:
            require((attrs.pop(key) or None) == (base.defaults[key] or None), f"Relax has no {key} here")
        return operands, {names.get(k, k): not value if k in flags else value for k, value in attrs.items()}

    def own(parameter: inspect.Parameter) -> inspect.Parameter:
        key = names.get(parameter.name, parameter.name)
        default = not parameter.default if parameter.name in flags else parameter.default
        return inspect.Parameter(key, parameter.KEYWORD_ONLY, default=(defaults or {}).get(key, default))

    # Operands are passed by position, so that their names do no harm among the keywords.
    listed = inspect.signature(base.reference).parameters.values()
    keywords = [own(each) for each in listed if each.name not in (*without, "dtypes")]
    meaning.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter("call", inspect.Parameter.POSITIONAL_ONLY),
            *keywords,
            inspect.Parameter("dtypes", inspect.Parameter.KEYWORD_ONLY),
        ]
    )
    return adapted(name or origin, origin, meaning, translate, undrawn=without, **facts)
