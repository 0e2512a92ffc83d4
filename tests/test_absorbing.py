"""A case is replaced by what TVM's own passes make of it."""

from dataclasses import replace

import numpy as np
import pytest

from minimizer.absorbing import expanded
from minimizer.capture import relay_text
from minimizer.capture.cases import with_inputs
from minimizer.examiner import Examiner
from program.case import Case, Config

NORMALIZED = "nn.layer_norm({}, %g, %g)"


@pytest.mark.parametrize(
    "body",
    [
        NORMALIZED.format("%x"),
        f"let %cell = ref(%x); {NORMALIZED.format('ref_read(%cell)')}",
        f"let %f = fn (%y: Tensor[(2, 3), float32]) {{ {NORMALIZED.format('%y')} }}; %f(%x)",
    ],
    ids=["plain", "reference", "closure"],
)
def test_an_expansion_has_the_inputs_of_its_case(worker, body):
    examiner = Examiner([worker])
    text = f"def @main(%x: Tensor[(2, 3), float32], %g: Tensor[(3), float32]) {{ {body} }}"
    module = relay_text.parse(f'#[version = "0.0.5"]\n{text}', examiner).module
    case = with_inputs(Case(module, configs=(Config("vm"),)), examiner)
    x, gain = np.float32([[1, 2, 4], [3, 9, 5]]), np.float32([2, 3, 4])
    case = replace(case, inputs={"x": x, "g": gain})
    examiner.failure = lambda _: True
    result = expanded(case, examiner)
    assert "nn.layer_norm" not in result.program.operators
    assert [each.tolist() for each in result.inputs.values()] == [x.tolist(), gain.tolist()]
