"""Steps that leave the calls alone: types, spans, devices and round trips."""

from program.passes.spec import Pass, replacing_main, transform
from program.passes.traits import NEED_NEIGHBOURS, SPECIAL, STAGES, Trait

_COMPILATION = (
    "tvm.target.make_compilation_config(tvm.transform.PassContext.current(), tvm.target.Target.current())"
)

PASSES = [
    Pass(
        "InferType",
        weight=1,
        changes=False,
        accepts=SPECIAL,
        adds=Trait.NONE,
        removes=Trait.UNTYPED,
    ),
    Pass("AnnotateSpans", weight=1, accepts=STAGES, adds=Trait.NONE),
    Pass("CapturePostDfsIndexInSpans", weight=1, accepts=STAGES, adds=Trait.NONE),
    Pass(
        "PlanDevices",
        transform("PlanDevices", _COMPILATION),
        traced_as=("PlanDevicesRewrite", "PlanDevicesCore"),
        needs_target=True,
        refuses=NEED_NEIGHBOURS,  # it wraps constants in annotations
        accepts=Trait.DEVICES,
        adds=Trait.DEVICES | Trait.UNTYPED,
        prepared_by=("PinToDevice",),
    ),
    Pass(
        "PrintAndParse",
        "relay.fromtext(mod.astext(show_meta_data=True))",
        is_pass=False,
        weight=6,
        changes=False,
        reads_attributes=True,
        accepts=STAGES,
        adds=Trait.NONE,
    ),
    Pass(
        "SaveAndLoad",
        "tvm.ir.load_json(tvm.ir.save_json(mod))",
        is_pass=False,
        changes=False,
        accepts=SPECIAL,
        adds=Trait.NONE,
    ),
]

HELPERS = [
    Pass(
        "PinToDevice",
        replacing_main(
            'relay.Function(mod["main"].params, relay.annotation.on_device(mod["main"].body, tvm.cpu()))'
        ),
        is_pass=False,
        adds=Trait.DEVICES | Trait.UNTYPED,
    )
]
