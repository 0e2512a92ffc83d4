"""Small convolutional networks, for the passes that are written with whole models in mind."""

from generators.motifs.layers import CONV2D, add_layer, bias_add, draw_features, per_channel
from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import Link, chain
from program.operators.site import Operand


def _block(layout: str) -> list[Link]:
    def layer(canvas: Canvas, data: Operand) -> Operand:
        return add_layer(canvas, data, layout)

    def pool(canvas: Canvas, data: Operand) -> Operand:
        name = canvas.choices.pick(("nn.max_pool2d", "nn.avg_pool2d"))
        return canvas.call(name, data, pool_size=(2, 2), padding=(0, 0, 1, 1), layout=layout)

    def residual(canvas: Canvas, data: Operand) -> Operand:
        return canvas.call("add", data, chain(canvas, data, [*simple, pool], 1, 2))

    def branches(canvas: Canvas, data: Operand) -> Operand:
        parts = [chain(canvas, data, [*simple, pool], 0, 1) for _ in range(2)]
        return canvas.call("concatenate", parts, axis=layout.index("C"))

    simple: list[Link] = ["nn.relu", "clip", bias_add(layout), per_channel(layout, "add", "multiply")]
    return [*simple, layer, layer, pool, residual, branches]


def _network(canvas: Canvas) -> None:
    data, layout = draw_features(canvas, CONV2D, ("float32",))
    data = chain(canvas, add_layer(canvas, data, layout), _block(layout), 1, 4)
    if canvas.choices.chance(0.5):
        data = canvas.call("nn.global_avg_pool2d", data, layout=layout)
    if canvas.choices.chance(0.5):
        add_layer(canvas, canvas.call("nn.batch_flatten", data), "NC")


MOTIFS = [Motif(_network, ("quantize", "CollagePartition"))]
