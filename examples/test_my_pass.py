"""A property test of one pass, for a vendor's own pytest suite."""

from hypothesis import given, settings
from tvm import relay

from fuzzer.testing import modules


@settings(max_examples=10, deadline=None, derandomize=True)
@given(modules(ops=["add", "multiply", "nn.relu", "transpose"], dtypes=["float32"], max_calls=5))
def test_the_pass_keeps_the_meaning(example):
    mod = relay.transform.EliminateCommonSubexpr()(example.mod)
    example.check(relay.create_executor("graph", mod=mod).evaluate()(*example.inputs))
