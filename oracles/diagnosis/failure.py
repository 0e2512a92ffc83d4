"""One failure in a log, and what its stack says about who was at work."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePosixPath

from oracles.tvm_text import PythonFrame

# People keep their own scripts in a checkout of TVM, so the folder's name alone does not tell.
_TVM_FILE = re.compile(
    r"(python|-packages|\.egg)/(tvm|topi|tvm_ffi)/|\.(cc|h|pxi)$|^<unknown>$"
    r"|(^|/)tvm/(_ffi|relay|relax|topi|te|tir|ir|runtime|driver|target|contrib|autotvm|script)/"
)
_LIBRARY_FILE = re.compile(r"-packages/|/lib/python[\d.]+/|^<frozen ", re.I)
_FFI_FILE = re.compile(r"/(_ffi|tvm_ffi)/|\.(pxi|cc|h)$|^<unknown>$|/tvm/runtime/object\.py$")
_CALLS_BACK = re.compile(r"/(_ffi|tvm_ffi)/|\.(cc|pxi)$|/(expr_functor|transform)\.py$|/dataflow_pattern/")
_BUILDERS = re.compile(
    r"/tvm/(ir|runtime|target|te(?!/hybrid)|tir(?!/transform)|contrib|relay/op(?!/strategy|/contrib))/"
    r"|/tvm/relay/(expr|function|ty|scope_builder)\.py"
)
_COMPILING = re.compile(
    r"PassNode::|Pass::operator|RelayBuildModule|VMCompiler|codegen::|/relay/backend/te_compiler"
    r"|/ir/transform\.(py|cc)|/relay/build_module\.py\", line \d+, in (build|optimize)"
    r"|/tvm/(driver/build_module|relay/backend/vm|relax/vm_build)\.py\", line \d+, in (build|lower|compile)"
)


class Link(Enum):
    """How a failure relates to the one before it."""

    NONE = auto()
    HANDLING = auto()  # it was raised in an `except` block
    FOLLOWS = auto()  # by `raise ... from`, or while the process went down


@dataclass(frozen=True)
class Failure:
    type: str
    message: str  # on one line
    frames: tuple[PythonFrame, ...]  # innermost first
    text: str  # all of it on one line, native frames included
    crashed: bool
    link: Link

    @property
    def headline(self) -> str:
        return ": ".join(filter(None, (self.type, self.message)))

    @property
    def place(self) -> str:
        frame = self._culprit
        return f"{PurePosixPath(frame.file).name}, in {frame.function}" if frame else "an unknown place"

    @property
    def _working_frames(self) -> list[PythonFrame]:
        return [frame for frame in self.frames if not _FFI_FILE.search(frame.file)]

    @property
    def _culprit(self) -> PythonFrame | None:
        """NumPy and TVM's builders of expressions raise on behalf of their caller."""
        for frame in self._working_frames:
            if not (_BUILDERS if _is_tvms(frame) else _LIBRARY_FILE).search(frame.file):
                return frame
        return None

    def compiling(self) -> bool:
        return bool(_COMPILING.search(self.text))

    def called_back(self) -> bool:
        """TVM had taken over and ran Python code, its own or a vendor's: a pass, a strategy, a visitor."""
        entered = False
        for frame in reversed(self.frames):
            if frame.function in ("_make_tvm_args", "tvm._ffi._cy3.core.make_arg"):
                entered = False  # the arguments are still being converted
            elif _is_tvms(frame) and _CALLS_BACK.search(frame.file):
                entered = True
            elif entered and not _FFI_FILE.search(frame.file):
                return True
        return False

    def raised_by_tvm(self) -> bool:
        return self._culprit is None or _is_tvms(self._culprit)

    def raised_by_script(self) -> bool:
        """In the script's own line, with no pass at work."""
        foreign = (_is_tvms(frame) or _LIBRARY_FILE.search(frame.file) for frame in self._working_frames[:1])
        return not (self.called_back() or self.compiling() or any(foreign))

    def direct(self) -> bool:
        """The script's own call was refused, before any compiling and with no importer or TOPI between."""
        inside = (frame for frame in self._working_frames if _is_tvms(frame))
        return not (self.compiling() or self.called_back()) and all(_BUILDERS.search(f.file) for f in inside)

    def outside_passes(self) -> bool:
        return not self.called_back() and "FunctionPassNode" not in self.text

    def by_hand(self) -> bool:
        """The script wrote the schedule: neither Relay nor TOPI nor a tuner chose it."""
        chosen = r"/tvm/(rela[yx]|topi|autotvm|auto_scheduler|meta_schedule|dlight)/|tvm::relay::backend"
        return not self.called_back() and not re.search(chosen, self.text)

    def importing(self) -> bool:
        """It happened while one of TVM's own modules was loading."""
        packages = (frame for frame in self.frames if frame.file.endswith("/__init__.py"))
        return any(_is_tvms(frame) and frame.function == "<module>" for frame in packages)

    def first_type_check(self) -> bool:
        """The type checker saw the program as the script wrote it."""
        if not self.outside_passes() or "/frontend/" in self.text:
            return False
        pipelines = self.text.count("SequentialNode::operator")
        if "RelayBuildModule::Optimize" in self.text:
            # Each rewrite in this pipeline is a function pass, which checks its own result.
            return pipelines > 0 and "RelayBuildModule::Codegen" not in self.text
        if "relay::Prepare(" in self.text:
            return pipelines == 1
        if "VMCompiler::Optimize" in self.text:
            # Its later checks come after lowering, when no operator is left to complain.
            return pipelines == 2 and not re.search("types match|unif", self.message)
        if pipelines or self.text.count("ModulePassNode::operator") > 1:
            return False
        asked = re.search(
            r"InferType\(\)\(|infer_type\(|from_expr|ParseModule|/parser(/__init__)?\.py", self.text
        )
        building = re.search(
            r"/relay/(build_module\.py|backend/|quantize/)|tvm::relay::(backend|vm)::", self.text
        )
        return not building and bool(asked or not self.frames)


def _is_tvms(frame: PythonFrame) -> bool:
    return bool(_TVM_FILE.search(frame.file))
