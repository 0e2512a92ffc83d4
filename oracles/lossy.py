"""What the passes that trade precision for speed may cost."""

from __future__ import annotations

from dataclasses import replace

from program.case import Config
from program.estimate import THOROUGH, Caution

_FAST_MATH_LEVEL = 4


def allowing_for(config: Config) -> Caution:
    """How to judge a result that seems wrong under this config."""
    return replace(THOROUGH, fast_math=_uses_fast_math(config))


def _uses_fast_math(config: Config) -> bool:
    if "FastMath" in (*config.required, *(step.name for step in config.steps)):
        return True
    return (
        config.opt_level >= _FAST_MATH_LEVEL
        and config.executor != "debug"
        and "FastMath" not in config.disabled
    )
