"""relayfuzz fuzz --plugin examples/plugin/plugin.py"""

from fuzzer.plugin import FLOATS, Motif, Operator, Pass, python_call

SETUP = "import acme"


def draw_pair(site):
    first = site.tensor()
    return [first, site.tensor(first.dtype, shape=site.broadcastable(first.shape))], {}


def two_roundings(canvas):
    value = canvas.tensor()
    for _ in range(2):
        value = canvas.call(canvas.choices.pick(("floor", "ceil")), value)


OPERATORS = [
    Operator(
        "acme.squared_difference",
        reference=lambda x, y: (x - y) ** 2,
        draw=draw_pair,
        dtypes=FLOATS,
        spell=lambda x, y: python_call("acme.squared_difference", x, y),
        elementwise=True,
        rounding=2,
    )
]
PASSES = [Pass("DropDoubleRounding", "acme.DropDoubleRounding()")]
MOTIFS = [Motif(two_roundings, passes=("DropDoubleRounding",))]
TARGETS = ["llvm -mattr=+sse4.2"]
