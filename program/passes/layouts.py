"""Passes that choose other layouts or other kernels for the same calls."""

import re
from collections.abc import Iterator

from program.case import Config
from program.choices import Choices
from program.ir import Kind, Node, Program
from program.operators.spec import require
from program.passes.spec import REWRITES, Options, Pass, transform
from program.passes.traits import Trait
from program.types import TensorType

_IMAGE = (["NCHW"], ["NHWC"])
_DEFAULT_KERNEL = (["NCHW", "default"], ["NHWC", "default"])
_VOLUME = (["NCDHW", "default"], ["NDHWC", "default"])
# What each operator's conversion function takes.
_LAYOUTS = {
    "nn.conv2d": (
        *_DEFAULT_KERNEL * 3,
        ["NCHW", "OIHW"],
        ["NHWC", "HWIO"],
        ["NHWC", "OHWI"],
        ["HWNC", "default"],
        ["NCHW2c", "OIHW2i2o"],
        ["NCHW4c", "OIHW4i4o"],
    ),
    "nn.conv2d_transpose": _DEFAULT_KERNEL,
    "nn.conv3d": _VOLUME,
    "nn.conv3d_transpose": _VOLUME,
    "nn.deformable_conv2d": _DEFAULT_KERNEL,
    "nn.max_pool2d": _IMAGE,
    "nn.avg_pool2d": _IMAGE,
    "nn.global_max_pool2d": _IMAGE,
    "nn.global_avg_pool2d": _IMAGE,
    "image.resize1d": (["NCW"], ["NWC"]),
    "image.resize2d": _IMAGE,
    "vision.roi_align": _DEFAULT_KERNEL,
    "vision.roi_pool": _DEFAULT_KERNEL,
    "qnn.conv2d": _DEFAULT_KERNEL,
    "qnn.conv2d_transpose": _DEFAULT_KERNEL,
    "qnn.avg_pool2d": _IMAGE,
}
# The CPU strategies say that they have no kernel for these, so such a module is not for an executor.
_WITHOUT_KERNEL = {
    "nn.conv2d": {"HWNC", "OHWI"},
    "nn.conv2d_transpose": {"NHWC"},
    "nn.conv3d_transpose": {"NDHWC"},
    "qnn.conv2d_transpose": {"NHWC"},
    "vision.roi_pool": {"NHWC"},
}
_ANY_FORM = Config(None)


def _calls(program: Program, operator: str) -> Iterator[Node]:
    return (node for node in program.nodes if node.kind is Kind.CALL and node.name == operator)


def _kernel_size(program: Program, convolution: Node, axis: str) -> int | None:
    weight, layout = program.nodes[convolution.args[1]].type, convolution.attrs.get("kernel_layout", "OIHW")
    return (
        weight.shape[layout.index(axis)]
        if isinstance(weight, TensorType) and len(layout) == len(weight.shape) == 4
        else None
    )


def _divides(block: int, size: int | None) -> bool:
    return size is not None and size % block == 0


def _fits(operator: str, layouts: list[str], program: Program, config: Config) -> bool:
    if config.executor and not _WITHOUT_KERNEL.get(operator, set()).isdisjoint(layouts):
        return False
    if operator != "nn.conv2d" or layouts in _DEFAULT_KERNEL:
        return True
    # Grouped convolutions have kernel layouts of their own, which only "default" picks.
    tile = re.search(r"\d+", layouts[0])
    return all(
        node.attrs.get("groups", 1) == 1 and (not tile or _can_tile(program, node, int(tile[0])))
        for node in _calls(program, operator)
    )


def _can_tile(program: Program, convolution: Node, tile: int) -> bool:
    """The tiled operator says that it cannot infer these two attributes."""
    is_explicit = convolution.attrs.get("kernel_size") and convolution.attrs.get("channels")
    return bool(is_explicit) and all(
        _divides(tile, _kernel_size(program, convolution, axis)) for axis in "OI"
    )


def _draw_conversion(choices: Choices, program: Program) -> str:
    present = [operator for operator in _LAYOUTS if operator in program.operators]
    require(bool(present), "no operator has a layout to convert")
    desired = {}
    for operator in sorted(choices.subset(present, at_least=1)):
        fitting = [each for each in _LAYOUTS[operator] if _fits(operator, each, program, _ANY_FORM)]
        nodes = _calls(program, operator)
        held = {node.attrs.get("data_layout") or node.attrs.get("layout") or fitting[0][0] for node in nodes}
        others = [each for each in fitting if {each[0]} != held]
        desired[operator] = choices.pick(fitting if choices.chance(0.15) else others or fitting)
    return transform("ConvertLayout", desired_layouts=desired)


def _conversion_fits(options: Options, program: Program, config: Config) -> bool:
    desired = options.get("desired_layouts", {})
    return all(_fits(name, desired[name], program, config) for name in desired if name in program.operators)


def _blocks_fit(options: Options, program: Program, _: Config) -> bool:
    """The blocks must tile each weight, which is read in the usual kernel layout for the data layout."""
    rows, columns = options.get("blocksize", (1, 1))
    layout = options.get("layout")
    return all(
        node.attrs.get("kernel_layout", "OIHW") == {"NCHW": "OIHW", "NHWC": "HWIO"}.get(str(layout))
        and _divides(rows, _kernel_size(program, node, "O"))
        and _divides(columns, _kernel_size(program, node, "I"))
        for node in _calls(program, "nn.conv2d")
        if node.attrs.get("data_layout", "NCHW") == layout
    )


def _sparse(layout: str, size: int, block: tuple[int, int], threshold: float) -> str:
    return transform(
        "Conv2dToSparse2", layout=layout, kernel_size=size, blocksize=block, sparsity_threshold=threshold
    )


def _draw_sparse(choices: Choices, program: Program) -> str:
    frozen = [node for node in _calls(program, "nn.conv2d") if program.nodes[node.args[1]].kind is Kind.CONST]
    require(bool(frozen), "no convolution has a constant weight")
    node = choices.pick(frozen)
    layout, size = node.attrs.get("data_layout", "NCHW"), _kernel_size(program, node, "H")
    require(layout in ("NCHW", "NHWC") and size in (1, 3), "nn.sparse_conv2d is for 1x1 and 3x3 kernels")
    rows = choices.pick(
        [each for each in (1, 2, 4) if _divides(each, _kernel_size(program, node, "O"))] or [1]
    )
    return _sparse(layout, size or 1, (rows, 1), choices.pick((0.0, 0.0, 0.2, 0.5)))


PASSES = [
    Pass(
        "ConvertLayout",
        _draw_conversion,
        weight=6,
        probe=transform("ConvertLayout", desired_layouts={}),
        level=3,
        suits=_conversion_fits,
        followed_by=("SimplifyExpr",),
        adds=REWRITES | Trait.NEW_LAYOUTS,
    ),
    Pass(
        "AlterOpLayout",
        weight=3,
        followed_by=("SimplifyExpr",),
        level=3,
        needs_target=True,
        adds=REWRITES | Trait.NEW_LAYOUTS,
    ),
    Pass("Legalize", level=1, needs_target=True, adds=REWRITES | Trait.NEW_LAYOUTS),
    Pass(
        "Conv2dToSparse2",
        _draw_sparse,
        probe=_sparse("NCHW", 1, (1, 1), 0.5),
        level=5,
        refuses=Trait.OTHER_FLOATS | Trait.NEW_LAYOUTS | Trait.QNN | Trait.ANY,
        suits=_blocks_fit,
    ),
]
