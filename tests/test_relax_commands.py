"""`fuzz`, `generate`, `minimize` and `upstream` on current TVM."""

import json
import textwrap

import pytest

from tests.campaigns import assert_fit_to_file, findings, fuzz_until
from tests.commands import assert_refused, run

IMPORTS = "import numpy as np\nimport tvm\nfrom tvm import relax\n"
# TVM 0.27 ignores `center=False`.
WRONG_VALUES = """
from tvm.script import ir as I, relax as R

@I.ir_module
class Net:
    @R.function
    def predict(secret: R.Tensor(("batch", 4), "float32"), gain: R.Tensor((4,), "float32")):
        with R.dataflow():
            hidden = R.nn.layer_norm(R.tanh(secret), gain, gain, axes=[1], center=False)
            R.output(hidden)
        return hidden

x, gain = np.linspace(-1, 1, 8, dtype="float32").reshape(2, 4), np.ones(4, "float32")
machine = relax.VirtualMachine(tvm.compile(Net, "llvm"), tvm.cpu())
result = machine["predict"](tvm.runtime.tensor(x), tvm.runtime.tensor(gain)).numpy()
np.testing.assert_allclose(result.mean(1), 0, atol=1e-4)
"""
# TVM 0.27 cannot legalize `rms_norm` of a vector.
LAYERS = """
from tvm.relax.frontend import nn

class Head(nn.Module):
    def __init__(self):
        self.secret, self.norm = nn.Linear(2, 2), nn.RMSNorm(2, -1, bias=False)

    def forward(self, x):
        return self.norm(nn.op.reshape(self.secret(x), (2,)))

mod, _ = Head().export_tvm({"forward": {"x": nn.spec.Tensor((1, 2), "float32")}})
tvm.compile(relax.transform.FuseTransposeMatmul()(mod), "llvm")
"""
# TVM 0.27 folds the shape only after it has passed over the `add`.
READ_SHAPE = """
flat = relax.Var("secret", relax.TensorType((12,), "float32"))
sizes = relax.Var("sizes", relax.TensorType((2,), "int64"))
builder = relax.BlockBuilder()
with builder.function("main", [flat, sizes]):
    with builder.dataflow():
        table = builder.emit(relax.op.reshape(relax.op.tanh(flat), relax.op.tensor_to_shape(sizes)))
        result = builder.emit_output(table + table)
    builder.emit_func_output(result)
mod = relax.transform.BindParams("main", {"sizes": np.array([3, 4], "int64")})(builder.get())
pipeline = relax.get_default_pipeline(tvm.target.Target("llvm"))
"""


def minimize(folder, source, *options):
    (folder / "crash.py").write_text(textwrap.dedent(source))
    return run("minimize", "crash.py", "--out", "out", "--jobs", 1, *options, cwd=folder)


def test_a_campaign_takes_the_dialect_of_its_tvm(tmp_path, relax_python):
    """TVM 0.27 keeps only one dimension of a median."""
    options = ("--ops", "median", "--dtypes", "float32", "--no-guidance")
    fuzz_until(tmp_path, "--python", relax_python, *options, titled="keepdims")
    finding = next(each for each in findings(tmp_path) if "keepdims" in each["title"])
    assert (finding["kind"], finding["operators"]) == ("mismatch", ["relax.median"])
    report = assert_fit_to_file(tmp_path, finding, relax_python)
    assert "@R.function" in report
    assert "| the default pipeline | **fails** |" in report
    assert_refused(run("relayfuzz", "upstream", tmp_path, "--python", relax_python), 2, "in Relax already")
    assert_refused(run("relayfuzz", "fuzz", "--out", tmp_path), 2, "is in Relax", "--python relax")


def test_a_dialect_that_the_tvm_lacks_is_refused(tmp_path):
    result = run("relayfuzz", "fuzz", "--out", tmp_path, "--dialect", "relax", "--jobs", 1)
    assert_refused(result, 4, "--python relax")


def test_generated_scripts_run(tmp_path, relax_python):
    """They step around no fault, so some fail."""
    result = run(
        "relayfuzz", "generate", "--out", tmp_path, "--count", 8, "--seed", 1, "--python", relax_python
    )
    assert result.returncode == 0, result.stderr
    assert any(run(relax_python, script).returncode == 0 for script in sorted(tmp_path.iterdir()))


@pytest.mark.parametrize(
    ("source", "kind", "operator"),
    [
        (WRONG_VALUES, "mismatch", "relax.nn.layer_norm"),
        pytest.param(LAYERS, "error", "relax.nn.rms_norm", marks=pytest.mark.thorough),
    ],
    ids=["TVMScript", "nn"],
)
def test_a_script_is_reduced_to_its_faulty_call(tmp_path, relax_python, source, kind, operator):
    result = minimize(tmp_path, IMPORTS + source, "--python", relax_python)
    assert result.returncode == 0, result.stdout + result.stderr
    finding = json.loads((tmp_path / "out" / "finding.json").read_text())
    assert (finding["kind"], finding["operators"], finding["confirmed"]) == (kind, [operator], True)
    assert "secret" not in (tmp_path / "out" / "report.md").read_text()


@pytest.mark.parametrize(
    ("pipeline", "kept"),
    [("pipeline", "R.tensor_to_shape(c0)"), ("tvm.transform.Sequential([pipeline])", "BindParams")],
    ids=["as a graph", "as Python"],
)
@pytest.mark.thorough
def test_an_unlowered_call_keeps_its_cause(tmp_path, relax_python, pipeline, kept):
    """Sizes that are floats, unknown or too few, and the other pipelines, all end in the same error."""
    source = f'{IMPORTS}{READ_SHAPE}relax.build(mod, "llvm", relax_pipeline={pipeline})'
    result = minimize(tmp_path, source, "--python", relax_python)
    assert result.returncode == 0, result.stdout + result.stderr
    script = (tmp_path / "out" / "repro.py").read_text()
    assert all(part in script for part in (kept, '[3, 4], "int64"', "(12,)", "get_default_pipeline")), script
    assert "secret" not in script
    assert "relax.reshape" in json.loads((tmp_path / "out" / "finding.json").read_text())["operators"]


def test_a_script_in_the_other_dialect_gets_the_name_of_its_toolchain(tmp_path, relax_python):
    for source, options, advice in (
        ("from tvm import relay", ("--python", relax_python), "--python relay"),
        (IMPORTS + "tvm.compile(tvm.IRModule())", (), "--python relax"),
    ):
        result = minimize(tmp_path, source, *options)
        assert (result.returncode, advice in result.stdout) == (4, True), result.stdout + result.stderr


def test_a_relay_finding_is_tried_on_current_tvm(tmp_path, relax_python):
    """Neither TVM sorts unsigned integers."""
    options = ("--ops", "sort", "--dtypes", "uint32", "--executors", "debug", "--no-guidance")
    fuzz_until(tmp_path, *options, titled="Unsupported")
    result = run("relayfuzz", "upstream", tmp_path, "--python", relax_python)
    assert result.returncode == 0, result.stderr
    finding = next(each for each in findings(tmp_path) if each["upstream"] == "still fails")
    folder = tmp_path / "findings" / finding["id"]
    assert (folder / "upstream" / "repro.py").read_text() in (folder / "report.md").read_text()
    assert "Unsupported" in run(relax_python, folder / "upstream" / "repro.py").stderr
