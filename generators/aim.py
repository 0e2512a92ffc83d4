"""What cases may be drawn from."""

from dataclasses import dataclass, field

from generators.programs import Vocabulary
from program.case import EXECUTORS, OPT_LEVELS
from program.dialect import DIALECTS
from program.targets import Device


@dataclass(frozen=True)
class Aim:
    """What a campaign is pointed at. The default is the plainest: programs for executors alone."""

    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    executors: tuple[str, ...] = EXECUTORS
    opt_levels: tuple[int, ...] = OPT_LEVELS
    passes: tuple[str, ...] = ()
    only_passes: bool = False  # every case gets some
    lacking: tuple[str, ...] = ()  # passes that may not even prepare a module for another
    differentiable: tuple[str, ...] = ()
    build_options: tuple[str, ...] = ()
    features: tuple[str, ...] = ()  # some of its dialect's; the vocabulary sees to the first three
    targets: tuple[str, ...] = ("llvm",)
    devices: tuple[Device, ...] = ()  # the targets that get cases of their own
    only_devices: bool = False  # they were asked for, and `llvm` is not among them
    preamble: str = ""  # what plugins need, as in `Case`
    requires: tuple[str, ...] = ()

    @staticmethod
    def of(dialect: str) -> Aim:
        """The plainest in this dialect."""
        return Aim(Vocabulary.of(dialect), DIALECTS[dialect].executors, DIALECTS[dialect].opt_levels)
