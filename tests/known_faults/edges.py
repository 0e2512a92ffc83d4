"""Faults of TVM 0.19 on bfloat16 and on empty tensors."""

from program.operators import family

ASKS_FOR_A_FLOAT = ("abs", "isnan", "isinf", "isfinite", "nn.lrn")
FUSED_LOOPS = ("sum", "prod", "mean", "max", "all", "argmax", "scan", "nn.softmax", "nn.batch_matmul")


def on_bfloat16(call, *names):
    return call.name in names and call.operands[0].dtype.name == "bfloat16"


def on_empty(call, *families):
    return family(call.name) in families and not all(array.size for array in (*call.operands, *call.results))


FAULTS = [
    (
        "These ask `DataType::is_float`, which is false for bfloat16.",
        lambda call: on_bfloat16(call, *ASKS_FOR_A_FLOAT),
    ),
    (
        "`BF16ComputeLegalize` has no rule for `Mod`, so the remainder is taken of the bits.",
        lambda call: on_bfloat16(call, "mod"),
    ),
    (
        "The legalization of bfloat16 loses the variable that holds a scalar operand of `arange`.",
        lambda call: on_bfloat16(call, "arange"),
    ),
    (
        "`BF16ComputeLegalize` fails a check on a store in the x86 schedule of a channel-first conv2d.",
        lambda call: on_bfloat16(call, "nn.conv2d") and call.attrs["data_layout"] == "NCHW",
    ),
    (
        "The runtime's sorts have no kernel for bfloat16, yet they run, and give values that no input holds.",
        lambda call: on_bfloat16(call, "sort", "argsort", "topk"),
    ),
    (
        "A fused loop finds its indices by dividing by each extent, also by 0.",
        lambda call: on_empty(call, *FUSED_LOOPS, "nn.batch_flatten"),
    ),
    (
        "The x86 schedules of dense split each size into its factors, and 0 has none.",
        lambda call: on_empty(call, "nn.dense", "nn.matmul"),
    ),
]
