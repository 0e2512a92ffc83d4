import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1,), "float32"), y: R.Tensor((1,), "float32")):
        with R.dataflow():
            v0 = R.grad.no_grad(x)
            v1 = R.add(v0, y)
            v2 = (v1, x)
            R.output(v2)
        return v2


mod = Module

mod = relax.transform.DataflowUseInplaceCalls()(mod)
target = tvm.target.Target("llvm")
built = relax.build(mod, target)
run = relax.VirtualMachine(built, tvm.cpu())["main"]
result = run(
    tvm.runtime.tensor(np.array([1.0], "float32")),  # x
    tvm.runtime.tensor(np.array([1.0], "float32")),  # y
)

expected = np.array([1.0], "float32")
np.testing.assert_array_equal(result[1].numpy(), expected)
