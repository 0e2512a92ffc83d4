"""One of the results depends on the weights alone, so it can be computed ahead of time."""

from tvm import relax

batch = relax.Var("batch", relax.TensorType((2, 5), "float32"))
weights = relax.Var("weights", relax.TensorType((5, 3), "float32"))
builder = relax.BlockBuilder()
with builder.function("main", [batch, weights], attrs={"num_input": 1}):
    with builder.dataflow():
        scores = builder.emit_output(relax.op.sigmoid(relax.op.matmul(batch, weights)))
        penalty = builder.emit_output(relax.op.sum(relax.op.square(weights)))
    builder.emit_func_output((scores, penalty))

relax.build(relax.transform.LiftTransformParams()(builder.get()), target="llvm")
