"""Faults in the operators of detection and of signals, and in those that take attributes as operands."""

from tests.known_faults.networks import needs_double_precision

ONLY_FLOAT32 = (
    "vision.multibox_prior",
    "vision.multibox_transform_loc",
    "vision.non_max_suppression",
    "vision.roi_align",
)
RESIZES = ("dyn.image.resize2d", "dyn.nn.upsampling", "dyn.nn.upsampling3d", "nn.upsampling3d")

FAULTS = [
    (
        "These type-check for any dtype, but their kernels are written for float32",
        lambda call: call.name in ONLY_FLOAT32 and call.operands[0].dtype != "float32",
    ),
    (
        "yolo_reorg multiplies the batch index by the stride's square, and so reads past its operand",
        lambda call: call.name == "vision.yolo_reorg" and len(call.operands[0]) > 1 < call.attrs["stride"],
    ),
    (
        "Resizing casts every pixel to float32, also where it only selects one",
        lambda call: call.name in RESIZES and needs_double_precision(call.operands[0]),
    ),
    (
        "The shape function of dyn.nn.upsampling always gives four dimensions, also for a blocked layout",
        lambda call: call.name == "dyn.nn.upsampling" and call.operands[0].ndim == 5,
    ),
    (
        "The shape function of dyn.expand_dims indexes the shape of a scalar",
        lambda call: call.name == "dyn.expand_dims" and call.operands[0].ndim == 0,
    ),
    (
        "The shape functions of dyn.expand_dims and dyn.squeeze do not count a negative axis from the end",
        lambda call: call.name in ("dyn.expand_dims", "dyn.squeeze") and (call.operands[1] < 0).any(),
    ),
    (
        "stft vectorizes the loop over its frames, which fails a check when there is one frame",
        lambda call: call.name == "stft" and call.results[0].shape[-2] == 1,
    ),
    (
        "unique sorts with the runtime, which lacks kernels for these dtypes and says so only when it runs",
        lambda call: call.name == "unique" and call.operands[0].dtype.name not in ("int32", "int64"),
    ),
]
