"""Steps that leave the calls alone: types, spans, devices and round trips."""

from __future__ import annotations

from program.passes.spec import Pass, transform
from program.passes.traits import STAGES, Trait

_COMPILATION = (
    "tvm.target.make_compilation_config(tvm.transform.PassContext.current(), tvm.target.Target.current())"
)
_PRINTABLE = STAGES & ~Trait.DEVICES  # the text names a target, but does not define it

PASSES = [
    Pass(
        "InferType",
        weight=1,
        changes=False,
        accepts=STAGES | Trait.UNTYPED,
        adds=Trait.NONE,
        removes=Trait.UNTYPED,
    ),
    Pass("AnnotateSpans", weight=1, accepts=_PRINTABLE, adds=Trait.NONE),
    Pass("CapturePostDfsIndexInSpans", weight=1, accepts=STAGES, adds=Trait.NONE),
    Pass(
        "PlanDevices",
        transform("PlanDevices", _COMPILATION),
        weight=1,
        traced_as=("PlanDevicesRewrite", "PlanDevicesCore"),
        needs_target=True,
        adds=Trait.DEVICES | Trait.UNTYPED,
    ),
    Pass(
        "PrintAndParse",
        "relay.fromtext(mod.astext(show_meta_data=True))",
        is_pass=False,
        weight=3,
        changes=False,
        accepts=_PRINTABLE,
        adds=Trait.NONE,
    ),
    Pass(
        "SaveAndLoad",
        "tvm.ir.load_json(tvm.ir.save_json(mod))",
        is_pass=False,
        changes=False,
        accepts=STAGES | Trait.UNTYPED,
        adds=Trait.NONE,
    ),
]
