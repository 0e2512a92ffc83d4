"""Faults of TVM 0.19 in the operators that move, select or create elements."""


def fills_float16_from_float64(call):
    fills = {"full": [0], "dyn.full": [0], "full_like": [1], "one_hot": [1, 2]}.get(call.name, [])
    return any(
        call.operands[fill].dtype == "float64" and call.results[0].dtype == "float16" for fill in fills
    )


def unravels_in_another_dtype(call):
    indices, shape = call.operands
    return indices.itemsize < 4 or shape.dtype != indices.dtype


FAULTS = [
    ("A cast from float64 to float16 gives wrong values.", fills_float16_from_float64),
    (
        "`topi::take` heeds `batch_dims` only in the mode `clip`.",
        lambda call: call.name == "take" and call.attrs["batch_dims"] and call.attrs["mode"] != "clip",
    ),
    (
        "`topi::adv_index` reads outside the tensor at a negative index, where NumPy counts from the end.",
        lambda call: call.name == "adv_index" and any((each < 0).any() for each in call.operands[1:]),
    ),
    (
        "`within_index` aligns a negative stride with a fixed position, not with `begin`.",
        lambda call: call.name == "strided_set" and (call.operands[4] < -1).any(),
    ),
    (
        "`topi.invert_permutation` stores its int32 loop variable with no cast.",
        lambda call: call.name == "invert_permutation" and call.operands[0].dtype != "int32",
    ),
    (
        "`topi::unravel_index` computes in a promoted dtype and does not cast back to that of the indices.",
        lambda call: call.name == "unravel_index" and unravels_in_another_dtype(call),
    ),
    (
        "Signed floor division is lowered with a `let`, whose debug record LLVM rejects for a vector.",
        lambda call: (
            (call.name == "unravel_index" and call.operands[0].size > 1)
            or (call.name == "dyn.reshape" and call.operands[0].ndim > 1 and call.results[0].ndim == 1)
        ),
    ),
    (
        "The shape function of `dyn.reshape` indexes the shape of a scalar.",
        lambda call: call.name == "dyn.reshape" and call.operands[0].ndim == 0,
    ),
    (
        "The kernel of `dyn.strided_slice` applies the strides that the mode `size` is documented to ignore.",
        lambda call: (
            call.name == "dyn.strided_slice"
            and call.attrs["slice_mode"] == "size"
            and (call.operands[3] != 1).any()
        ),
    ),
]
