"""`relayfuzz operators`."""

import textwrap
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

import click

from fuzzer.options import EnvironmentFault, python_option

# Why an operator of stock TVM has no spec: a heading, then patterns of names with their reason.
_LEFT_OUT = {
    "Internal to the compiler": {
        "memory.* vm.* call_lowered": "lowering puts it in, and no source program holds it",
        "on_device device_copy": "places values on devices, and a case has one device",
        "annotation.compiler_*": "marks a region for partitioning, and has no kernel",
        "annotation.bitpack_*": "marks a region for bit packing",
        "annotation.with_funcid": "PartialEvaluate numbers functions with it",
        "*_layout_transform": "a tuner puts it in, with a layout from its search",
        "nn.internal.*": "a CUDA layout pass puts it in",
        "relay.op.annotation.simulated_quantize": "the quantizer puts it in while it calibrates",
        "parser.MetaRef": "a placeholder of the parser",
        "debug": "calls back into Python",
        "relax.memory.* relax.vm.* relax.builtin.* relax.inspect.* relax.null_value": "lowering puts it in",
        "relax.*_closure": "LambdaLift puts it in",
        "relax.call_*": "calls a kernel or a packed function, which a generated program has none of",
        "relax.ccl.* relax.dist.* relax.to_vdevice relax.hint_on_device": "is for several devices",
        "relax.print relax.assert_op": "has an effect and no value",
    },
    "Random": {"random.*": "only its distribution is documented, so no reference can give its values"},
    "No implementation on an x86 CPU": {
        "hardswish scatter": "only the name is registered, with no type relation",
        "*_gemm_without_weight_transform": "only Arm targets implement it",
        "*conv2d_winograd_without_weight_transform": "x86 implements it only while a tuner is at work",
        "*conv3d_winograd_without_weight_transform": "only GPU targets implement it",
        "*_nnpack_*": "needs a build with NNPACK",
        "qnn.contrib_dense_pack": "only Hexagon implements it",
    },
    "No documented meaning": {
        "*_winograd_weight_transform": "the points of interpolation are not documented",
        "*_gemm_weight_transform": "the order of the tiles is not documented",
        "relax.image.grid_sample": "its documentation and its type rule give the grid different layouts",
        "nn.bitpack": "the order of the bits in a word is not documented",
    },
    "Not written yet": {
        "nn.bitserial_* nn.sparse_conv2d vision.proposal vision.*_non_max_suppression": "has no reference",
        "qnn.* fixed_point_multiply*": "has no reference",
        "relax.*": "has no reference",
    },
}
_UNKNOWN = "Unknown to relayfuzz", "a plugin can add it: see --plugin of `relayfuzz fuzz`"


def _why_not(name: str) -> tuple[str, str]:
    for heading, reasons in _LEFT_OUT.items():
        for patterns, reason in reasons.items():
            if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
                return heading, reason
    return _UNKNOWN


def _section(heading: str, count: int, lines: Iterable[str]) -> None:
    if count:
        click.echo(f"\n{heading} ({count})")
        for line in lines:
            click.echo(f"  {line}")


def _list(heading: str, names: Collection[str]) -> None:
    _section(heading, len(names), textwrap.wrap(" ".join(sorted(names)), 98))


@click.command()
@python_option
def operators(python: str) -> None:
    """List the operators of the TVM under test: those that are generated, and why not the rest."""
    from harness.client import BrokenToolchain, Worker, WorkerSettings
    from program.operators import operators_of

    try:
        with Worker(WorkerSettings(python)) as worker:
            build = worker.build
    except BrokenToolchain as error:
        raise EnvironmentFault(str(error)) from error
    registered, written = set(build.operators), set(operators_of(build.dialect))
    click.echo(build)
    click.echo(f"{len(registered)} operators registered, {len(registered & written)} of them generated")
    _list("Generated", registered & written)
    rest = {name: _why_not(name) for name in sorted(registered - written)}
    for heading in (*_LEFT_OUT, _UNKNOWN[0]):
        lines = [f"{name}: {reason}" for name, (group, reason) in rest.items() if group == heading]
        _section(heading, len(lines), lines)
    _list("Skipped, because this build lacks them", written - registered)
