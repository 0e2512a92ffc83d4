"""Looks up cells of a table by indices that count from the end."""

import numpy as np
import tvm
from tvm import relax

table = relax.Var("table", relax.TensorType((3, 4), "float32"))
cells = relax.Var("cells", relax.TensorType((2, 2), "int64"))
builder = relax.BlockBuilder()
with builder.function("main", [table, cells]):
    with builder.dataflow():
        result = builder.emit_output(relax.op.negative(relax.op.gather_nd(relax.op.square(table), cells)))
    builder.emit_func_output(result)

values, indices = np.arange(1, 13, dtype="float32").reshape(3, 4), np.array([[1, -1], [2, -3]], "int64")
machine = relax.VirtualMachine(relax.build(builder.get(), target="llvm"), tvm.cpu())
found = machine["main"](tvm.runtime.tensor(values), tvm.runtime.tensor(indices))
np.testing.assert_allclose(found.numpy(), -np.square(values)[tuple(indices.T)])
