"""Bundles the weights into a tuple, where one of them has a rank and no shape."""

from tvm import relax

signal = relax.Var("signal", relax.TensorType((2, 6), "float32"))
gains = relax.Var("gains", relax.TensorType(ndim=1, dtype="float32"))
builder = relax.BlockBuilder()
with builder.function("main", [signal, gains], attrs={"num_input": 1}):
    with builder.dataflow():
        per_column = builder.match_cast(gains, relax.TensorType((6,), "float32"))
        result = builder.emit_output(relax.op.tanh(relax.op.abs(signal) * per_column))
    builder.emit_func_output(result)

relax.build(relax.transform.BundleModelParams()(builder.get()), target="llvm")
