"""Faults in the quantized operators."""

REQUANTIZING = ("qnn.requantize", "qnn.add", "qnn.subtract", "qnn.leaky_relu")
PRODUCTS = ("qnn.conv2d", "qnn.dense")


def pads_with_level_zero(call):
    output_zero_point = call.operands[4]
    return call.attrs["count_include_pad"] and any(call.attrs["padding"]) and output_zero_point != 0


def right_channels_at_another_rank(call):
    left, right, _, _, scale, zero_point, *_ = call.operands
    return left.ndim != right.ndim and max(scale.ndim, zero_point.ndim) > 0


FAULTS = [
    (
        "qnn.add and qnn.subtract look for the right operand's channel axis in the left one's shape",
        lambda call: call.name in ("qnn.add", "qnn.subtract") and right_channels_at_another_rank(call),
    ),
    (
        "Requantizing reshapes the zero point to a vector, which turns a scalar into a vector too",
        lambda call: call.name in REQUANTIZING and call.results[0].ndim == 0,
    ),
    (
        "Requantizing in floats asks for the current target, which the debug executor does not set",
        lambda call: call.name == "qnn.requantize" and call.attrs["compute_dtype"].startswith("float"),
    ),
    (
        "qnn.avg_pool2d counts its padding as level 0, not as the zero point",
        lambda call: call.name == "qnn.avg_pool2d" and pads_with_level_zero(call),
    ),
    (
        "The generic lowering keeps the zero points' terms in int32 whatever out_dtype says",
        lambda call: call.name in PRODUCTS and call.attrs["out_dtype"] == "int64",
    ),
    (
        "The generic lowering hands data and weights of two dtypes to a conv2d that takes one",
        lambda call: call.name == "qnn.conv2d" and call.operands[0].dtype != call.operands[1].dtype,
    ),
    (
        "qnn.mul reads past the right operand's scale when only the left one has a scale for each channel",
        lambda call: call.name == "qnn.mul" and call.operands[2].size > call.operands[4].size,
    ),
    (
        "A fixed point factor of exactly 1 is rounded by adding 1 << -1",
        lambda call: (
            call.name == "fixed_point_multiply"
            and (call.attrs["multiplier"], call.attrs["shift"]) == (2**30, 1)
        ),
    ),
]
