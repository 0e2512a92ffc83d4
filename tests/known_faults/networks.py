"""Faults in the layers of neural networks."""

from program.operators.layouts import spatial_axes

RESIZES = ("image.resize1d", "image.resize2d", "image.resize3d", "nn.upsampling")
CONVOLUTIONS = ("nn.conv1d", "nn.conv2d", "nn.conv3d")
TRANSPOSED = tuple(f"{name}_transpose" for name in CONVOLUTIONS)
USUAL_KERNELS = {"NCW": "OIW", "NWC": "WIO", "NCDHW": "OIDHW", "NDHWC": "DHWIO"}


def needs_double_precision(array):
    return bool((array.astype("float32").astype(object) != array.astype(object)).any())


def enlarges_by_a_whole_factor(call):
    shape = call.operands[0].shape
    axes = spatial_axes(shape, call.attrs["layout"], 2)
    return any(new % shape[axis] == 0 for axis, new in zip(axes, call.attrs["size"], strict=True))


def crops(call):
    return call.attrs.get("coordinate_transformation_mode") == "tf_crop_and_resize"


def crops_depth_in_its_own_way(call):
    depth, _, width = (call.attrs["roi"][axis::3] for axis in range(3))
    return depth != width or min(depth) < 0 or max(depth) > 1


FAULTS = [
    (
        "The coordinate of a crop divides by zero for one pixel, in the branch that is not taken",
        lambda call: call.name in RESIZES and crops(call) and 1 in call.attrs["size"],
    ),
    (
        "resize3d swaps the depth and the width of its region, and never extrapolates in depth",
        lambda call: call.name == "image.resize3d" and crops(call) and crops_depth_in_its_own_way(call),
    ),
    (
        "The strategies of transposed convolutions refuse dilation, and NHWC unless Legalize has run",
        lambda call: (
            call.name in TRANSPOSED
            and (max(call.attrs["dilation"]) > 1 or call.attrs["data_layout"] == "NHWC")
        ),
    ),
    (
        "Without Legalize, conv2d_transpose reads its weight as IOHW whatever kernel_layout says",
        lambda call: call.name == "nn.conv2d_transpose" and call.attrs["kernel_layout"] != "IOHW",
    ),
    (
        "Resizing casts every pixel to float32, also where it only selects one",
        lambda call: call.name in RESIZES and needs_double_precision(call.operands[0]),
    ),
    (
        "resize2d rounds down whatever rounding_method says, when it enlarges by a whole factor",
        lambda call: (
            call.name == "image.resize2d"
            and call.attrs["coordinate_transformation_mode"] == "asymmetric"
            and call.attrs["rounding_method"] not in ("", "floor")
            and enlarges_by_a_whole_factor(call)
        ),
    ),
    (
        "A convolution's type heeds out_layout, but its computation does not",
        lambda call: (
            call.name in CONVOLUTIONS and call.attrs["out_layout"] not in ("", call.attrs["data_layout"])
        ),
    ),
    (
        "The x86 strategies of conv1d and conv3d never look at kernel_layout",
        lambda call: (
            call.name in ("nn.conv1d", "nn.conv3d")
            and call.attrs["kernel_layout"] != USUAL_KERNELS[call.attrs["data_layout"]]
        ),
    ),
    (
        "The default x86 schedule of a channel-last conv3d picks blocks that its assertion on groups refuses",
        lambda call: (
            call.name == "nn.conv3d" and call.attrs["groups"] > 1 and call.attrs["data_layout"] == "NDHWC"
        ),
    ),
    (
        "dense is documented for any number of leading axes, but its x86 computation unpacks one",
        lambda call: call.name == "nn.dense" and call.operands[0].ndim != 2,
    ),
    (
        "batch_to_space_nd repeats an axis in its transpose when several axes follow the blocked ones",
        lambda call: (
            call.name == "nn.batch_to_space_nd" and call.operands[0].ndim > len(call.attrs["block_shape"]) + 2
        ),
    ),
    (
        "SimplifyInference leaves the axes between batch and channels out of group_norm's statistics",
        lambda call: (
            call.name == "nn.group_norm"
            and max(call.operands[0].shape[1 : call.attrs["axis"]], default=1) > 1
        ),
    ),
    (
        "SimplifyInference gives l2_normalize a float32 epsilon, whatever the data is",
        lambda call: call.name == "nn.l2_normalize" and call.operands[0].dtype != "float32",
    ),
]
