"""Faults in the operators for detection, signals, sparse matrices and gradients, and in those of `dyn`."""

from dataclasses import replace

import numpy as np

from program.operators import registry
from program.operators.layouts import spatial_axes
from tests.known_faults.networks import FAULTS as NETWORK_FAULTS
from tests.known_faults.networks import needs_double_precision

ONLY_FLOAT32 = (
    "vision.multibox_prior",
    "vision.multibox_transform_loc",
    "vision.non_max_suppression",
    "vision.roi_align",
)
RESIZES = ("dyn.nn.upsampling", "dyn.nn.upsampling3d", "nn.upsampling3d")


def as_static_resize(call):
    data, size, roi = call.operands
    attrs = call.attrs | {"size": tuple(size.tolist()), "roi": tuple(roi.tolist())}
    return replace(call, name="image.resize2d", operands=[data], attrs=attrs)


def looks_past_the_last_window(call):
    """A pixel's windows are counted back from where one would start at that pixel, which may be too far."""
    axes, before = spatial_axes(call.operands[1].shape, call.attrs["layout"], 2), call.attrs["padding"][:2]
    windows, sizes = (np.take(each.shape, axes) for each in call.operands)
    return ((sizes - 1 + before) // call.attrs["strides"] >= windows).any()


def skips_two_rows(call):
    return np.diff(call.operands[0][:, 0], prepend=-1).max() > 2


FAULTS = [
    *(
        (
            why,
            lambda call, applies=applies: (
                call.name == "dyn.image.resize2d" and applies(as_static_resize(call))
            ),
        )
        for why, applies in NETWORK_FAULTS
    ),
    (
        "max_pool2d_grad reads windows past the last: it adds gradients twice, or gives garbage",
        lambda call: call.name == "nn.max_pool2d_grad" and looks_past_the_last_window(call),
    ),
    (
        "sparse_fill_empty_rows marks only the first of several empty rows that precede a value",
        lambda call: call.name == "sparse_fill_empty_rows" and skips_two_rows(call),
    ),
    (
        "sparse_add vectorizes the loop over its rows, which fails a check when there is one row",
        lambda call: call.name == "nn.sparse_add" and len(call.operands[0]) == 1,
    ),
    (
        "fast_erf evaluates its float32 polynomial in float16, and is then off by up to 4%",
        lambda call: call.name == "fast_erf" and call.operands[0].dtype == "float16",
    ),
    (
        "The difference in a correlation takes `abs`, which refuses bfloat16",
        lambda call: (
            call.name == "nn.correlation"
            and not call.attrs["is_multiply"]
            and call.operands[0].dtype.name == "bfloat16"
        ),
    ),
    (
        "A bfloat16 kernel whose result has a dynamic shape loses the variables of its strides",
        lambda call: (
            registry()[call.name].dynamic
            and any(each.dtype.name == "bfloat16" for each in (*call.operands, *call.results))
        ),
    ),
    (
        "conv2d_backward_weight becomes a depthwise convolution, which multiplies the bits of bfloat16",
        lambda call: call.name == "nn.conv2d_backward_weight" and call.operands[0].dtype.name == "bfloat16",
    ),
    (
        "grid_sample reflects by dividing by the distance between the corners, which is 0 for one pixel",
        lambda call: (
            call.name == "image.grid_sample"
            and (call.attrs["padding_mode"], call.attrs["align_corners"]) == ("reflection", True)
            and 1 in call.operands[0].shape[2:]
        ),
    ),
    (
        "deformable_conv2d takes groups, but its computation asserts that there is one",
        lambda call: call.name == "nn.deformable_conv2d" and call.attrs["groups"] > 1,
    ),
    (
        "stft is documented for a vector too, but its computation reads a batch axis",
        lambda call: call.name == "stft" and call.operands[0].ndim == 1,
    ),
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
    (
        "`topi.unique` stores the number of elements in an int32 buffer with no cast",
        lambda call: call.name == "unique" and call.has_int64_sizes,
    ),
]
