"""Faults of TVM 0.19 in arithmetic, casts, reductions and sorts."""

import numpy as np

from program.operators import family, registry

SORTABLE = ("float16", "float32", "float64", "int32", "int64")


def dtype(call):
    return call.operands[0].dtype


def narrows_float64_to_float16(call):
    return dtype(call) == "float64" and call.results[0].dtype == "float16"


def excludes_every_axis(call):
    return call.attrs["exclude"] and len(call.attrs["axis"]) == call.operands[0].ndim


def has_row_at_limit(call):
    data, seeks_most = call.operands[0], call.name == "argmax"
    if data.dtype.kind == "f" or call.attrs["select_last_index"]:
        return False
    least, most = (0, 1) if data.dtype == bool else (np.iinfo(data.dtype).min, np.iinfo(data.dtype).max)
    at_limit = data == (least if seeks_most else most)
    rows = registry()["all"].reference(
        at_limit, call.attrs["axis"], exclude=call.attrs["exclude"], dtypes=["bool"]
    )
    return rows.any()


def lacks_sort_kernel(call):
    sortable = (*SORTABLE, "int8", "uint8") if call.name == "topk" else SORTABLE
    refused = dtype(call).name not in (*sortable, "bfloat16")
    return refused or call.attrs.get("dtype", "int32") not in SORTABLE


FAULTS = [
    (
        "No rule lowers these for float16: code generation throws, and LLVM may abort while it unwinds.",
        lambda call: family(call.name) == "libm" and dtype(call) == "float16",
    ),
    (
        "Signed floor division is lowered with a `let`, whose debug record LLVM rejects for a vector.",
        lambda call: call.name in ("floor_divide", "floor_mod") and dtype(call).kind == "i",
    ),
    (
        "`tvm::pow` fails a check on integers, which the type checker accepts.",
        lambda call: call.name == "power" and dtype(call).kind != "f",
    ),
    (
        "`topi::sign` makes the constant -1 in an unsigned dtype.",
        lambda call: call.name == "sign" and dtype(call).kind == "u",
    ),
    (
        "`tir.const` masks a large uint64 bound as an integer, though the attribute is a float.",
        lambda call: call.name == "clip" and dtype(call) == "uint64" and call.attrs["a_max"] >= 2**63,
    ),
    (
        "A cast from float64 to float16 gives wrong values.",
        lambda call: family(call.name) in ("cast", "scan") and narrows_float64_to_float16(call),
    ),
    (
        "With no axis left to fold, `ArgReduceCompute` returns the data in place of indices.",
        lambda call: family(call.name) == "argmax" and excludes_every_axis(call),
    ),
    (
        "The starting index, -1, wins the tie in a row that holds only the dtype's limit.",
        lambda call: family(call.name) == "argmax" and has_row_at_limit(call),
    ),
    (
        "With no axis left to fold, `VarianceCompute` fails a check.",
        lambda call: call.name == "variance" and excludes_every_axis(call),
    ),
    (
        "The runtime's sorts lack kernels for these dtypes, and say so only when they run.",
        lambda call: family(call.name) == "sort" and lacks_sort_kernel(call),
    ),
    (
        "The binary search stores an int32 in a buffer of the narrower index dtype.",
        lambda call: call.name == "searchsorted" and call.results[0].itemsize < 4,
    ),
]
