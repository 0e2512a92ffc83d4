"""Minimizes a BERT, imported from ONNX, that a faulty pass gets wrong.

python -m benchmarks.real_model PYTHON MODEL.onnx

PYTHON has TVM and `onnx==1.17.0`. MODEL is `onnx/model.onnx` of `Xenova/all-MiniLM-L6-v2` on huggingface.co.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import minimize

SCRIPT = """
import sys

import numpy as np
import onnx
import tvm
from tvm import relay


@relay.transform.function_pass(opt_level=0)
class CheapErf:
    def transform_function(self, func, mod, ctx):
        class Rewriter(relay.ExprMutator):
            def visit_call(self, call):
                call = super().visit_call(call)
                return relay.tanh(call.args[0]) if getattr(call.op, "name", "") == "erf" else call

        return Rewriter().visit(func)


def embed(mod, params, feed):
    with tvm.transform.PassContext(opt_level=1):
        return relay.create_executor("graph", mod=mod, params=params).evaluate()(**feed).numpy()


sys.setrecursionlimit(100_000)
feed = {
    "input_ids": np.random.randint(1000, 20000, (1, 16)),
    "attention_mask": np.ones((1, 16), "int64"),
    "token_type_ids": np.zeros((1, 16), "int64"),
}
mod, params = relay.frontend.from_onnx(onnx.load(sys.argv[1]), {name: (1, 16) for name in feed})
plain = embed(mod, params, feed)
np.testing.assert_allclose(embed(CheapErf()(mod), params, feed), plain, rtol=1e-3, atol=1e-3)
"""

if __name__ == "__main__":
    python, model = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "bert.py")
        script.write_text(SCRIPT)
        cost, finding = minimize(script, Path(scratch), "--python", python, "--", str(Path(model).absolute()))
        print(Path(scratch, "output.log").read_text(), Path(scratch, "out/repro.py").read_text(), sep="\n")
        files = sorted(file.name for file in Path(scratch, "out").iterdir())
    print(f"{finding['operators']} after {cost.seconds:.0f} s, in {cost.memory >> 20} MiB; wrote {files}")
