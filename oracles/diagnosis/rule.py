"""A rule is a pattern for an error, a condition on its stack, and the words to say."""

import re
import string
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from oracles.diagnosis.failure import Failure
from oracles.diagnosis.pasted import abridged

Fault = Literal["environment", "script", "tvm", "unknown"]

# Older kernels name a device by its number in DLPack.
_DEVICES = {"2": "cuda", "4": "opencl", "7": "vulkan", "8": "metal", "10": "rocm", "16": "hexagon"}
# CMake's option is USE_ and the feature's name, apart from these.
_OPTIONS = {
    "gpu": "CUDA",
    "nvptx": "CUDA and USE_LLVM",
    "cuda_host": "CUDA",
    "cblas": "BLAS",
    "cublaslt": "CUBLAS",
    "tensorrt": "TENSORRT_CODEGEN and USE_TENSORRT_RUNTIME",
    "graph_runtime": "GRAPH_EXECUTOR",
    "graph_executor_debug": "PROFILER",
}
_PACKAGES = {"PIL": "pillow", "cv2": "opencv-python", "yaml": "pyyaml", "sklearn": "scikit-learn"}
_PACKAGES |= {"attr": "attrs", "google": "protobuf", "tvm_ffi": "apache-tvm-ffi"}
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "device": lambda device: _DEVICES.get(device, f"device type {device}" if device.isdigit() else device),
    "option": lambda feature: f"USE_{_OPTIONS.get(feature.lower(), feature.upper())}",
    "package": lambda module: _PACKAGES.get(module, module),
}


@dataclass(frozen=True)
class Diagnosis:
    fault: Fault
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.fault}: {self.cause}\nRemedy: {self.remedy}"


@dataclass(frozen=True)
class Rule:
    """The words may use the pattern's groups as `{1}`, the whole `{error}` and the `{place}` of its frame."""

    pattern: str
    cause: str
    remedy: str
    when: Callable[[Failure], bool] = lambda failure: True

    def apply(self, fault: Fault, failure: Failure) -> Diagnosis | None:
        found = re.search(self.pattern, failure.headline)
        if not found or not self.when(failure):
            return None
        # Alternatives share one numbering.
        groups = [abridged(group.strip(), 300) for group in found.groups() if group is not None]
        error = abridged(failure.headline, 400)
        cause, remedy = (
            _Words().format(words, found[0], *groups, error=error, place=failure.place)
            for words in (self.cause, self.remedy)
        )
        return Diagnosis(fault, cause, remedy)


class _Words(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return _SPELLINGS[format_spec](value) if format_spec else value
