"""The generator as a Hypothesis strategy."""

from hypothesis import reject, strategies

from generators.aim import Aim
from generators.cases import draw_case
from program.case import Case
from program.choices import Choices
from program.operators.spec import Undefined


@strategies.composite
def cases(draw: strategies.DrawFn, aim: Aim | None = None) -> Case:
    """Well-typed modules with inputs and configs. They shrink, since the lowest choice is the simplest."""
    try:
        return draw_case(Choices(lambda low, high: draw(strategies.integers(low, high))), aim or Aim())
    except Undefined:
        reject()
