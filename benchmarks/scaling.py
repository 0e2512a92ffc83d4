"""How the cost of `minimize` grows with the depth of the graph.

python -m benchmarks.scaling [CALLS...]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import minimize

# One chain, with a call that FoldConstant cannot fold two thirds of the way down.
SCRIPT = """
import numpy as np
import tvm
from tvm import relay

h = relay.var("x", shape=(4, 8))
for step in range({calls} // 4):
    scale = relay.const(np.random.rand(8).astype("float32"))
    h = relay.tanh(relay.add(relay.multiply(h, scale), relay.sigmoid(h)))
    if step == {calls} // 6:
        h = h + relay.sign(relay.const(np.arange(8, dtype="uint8"))).astype("float32")
relay.transform.FoldConstant()(relay.transform.InferType()(tvm.IRModule.from_expr(h)))
"""

if __name__ == "__main__":
    for calls in map(int, sys.argv[1:] or (2000, 20000)):
        with tempfile.TemporaryDirectory() as scratch:
            script = Path(scratch, "chain.py")
            script.write_text(SCRIPT.format(calls=calls))
            cost, finding = minimize(script, Path(scratch), "--jobs", "1", "--timeout", "5m", "--time", "30m")
        whole = f"{cost.seconds:.1f} s and {cost.memory >> 20} MiB in all"
        own = f"{cost.own_cpu:.1f} s and {cost.own_memory >> 20} MiB in our own process"
        print(f"{calls} calls to {finding['operators']}: {whole}, {own}", flush=True)
