"""What the name of a kernel, a call or a range tells."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pycxxfilt

from gpudyno.model.trace import KernelKind
from gpudyno.traces.events import Table

LAUNCH = re.compile(r"Launch|Memset")
GRAPH = re.compile(r"GraphLaunch")
ANY_GRAPH = re.compile(r"Graph(Launch|Instantiate|ExecUpdate)|(Begin|End)Capture")
COPY = re.compile(r"Memcpy")
SYNC = re.compile(r"Synchronize")
# The stream-ordered calls take from a pool and wait for nothing.
ALLOCATION = re.compile(
    r"^(?!.*(Async|Pool|Graph)).*(Malloc|MemAlloc|Free|HostAlloc|Host(Unr|R)egister|Mem(Create|Release|Map|Unmap|SetAccess))"
)
LOADS_DATA = re.compile(r"DataLoader|data[_ ]?load|load[_ ]?(data|batch)|IteratorGetNext|next[_ ]batch", re.I)

_LONGEST = 4000  # templates can make names of any length
_COMMUNICATION = re.compile(r"(?<![a-z])[nr]ccl|nvshmem|msccl|deep_ep::|cross_device_reduce", re.I)
_COLLECTIVE = re.compile(r"((?<![a-z])all|(?-i:All))_?(reduce|gather|to_?all)|reduce_?scatter", re.I)
_WITHIN_A_KERNEL = re.compile(r"(block|warp|wave|thread|group)_?all", re.I)
_MATRIX = re.compile(r"nvjet|cutlass|xmma|cudnn|convolve|fmha|flash|attention|attn|matmul|triton", re.I)
# FBGEMM's kernels look up embeddings, and tensor cores do not help sparse products.
_PRODUCT_WORD = r"(?<!fb)(?<!sp)(?<!csr)gemm|winograd|convolve_common|(?<![a-z])([wd]grad|fprop)(?![a-z])"
_PRODUCT = re.compile(rf"{_PRODUCT_WORD}|Cijk_|[sd]cudnn", re.I)
_TENSOR_CORES = re.compile(  # or numbers that are narrower than FP32 already
    r"tf32|tensor(op|\d)|[wg_]mma|mfma|_MI\d|[shi](884|1688|16816)|f16|half|bfloat|e4m3|e5m2|int8|_[si]8",
    re.I,
)
_TENSILE = r"Cijk_A[a-z]+_B[a-z]+_"  # rocBLAS and hipBLASLt give the type next
# Deeper in a template, a float is only the type of the sums or of a scale.
_FP32_PRODUCT = re.compile(
    rf"(?<![a-z])sgemm|scudnn|_ffma|_simt|MmaSimt|f32f32_f32f32_f32|{_TENSILE}S_?B|({_PRODUCT_WORD})\w*<float\b"
)
_DOUBLE = re.compile(
    rf"\bdouble\d?\b|(?<![a-z])[dz]gemm|_g?[dz]884|{_TENSILE}[DZ]_?B|float64|complex128"
    r"|(?<![a-z\d])(c?fp?64)+(?![a-z\d])"  # and not as a part of a hash
)
_DOUBLE_FACTOR = re.compile(r"\bdouble(?=[,)])(?![^<>]*>)")
_NARROW = re.compile(r"\bfloat\d?\b|[hH]alf|[bB][fF]loat16|float(16|32)|complex64")
_FRAMEWORKS = {
    "pytorch": re.compile(r"at::native|^triton_(poi|red|per)_"),
    "cupy": re.compile(r"^cupy_"),
    "jax": re.compile(r"^(loop|input|wrapped)_\w*fusion"),
}


def readable(name: str) -> str:
    with suppress(ValueError):
        name = pycxxfilt.demangle(name.removesuffix(".kd")) or name
    return name[:_LONGEST]


def kind_of(kernel: str) -> KernelKind:
    function = re.split("[<(]", re.sub(r"\(anonymous namespace\)|<unnamed>", "", kernel))[0]
    product = _PRODUCT.search(kernel)
    matrix = product or _MATRIX.search(kernel)
    # A kernel that computes may be named after a collective that it holds or follows, as Triton's are.
    collective = _COLLECTIVE.search(function) and not matrix and not _WITHIN_A_KERNEL.search(function)
    if collective or _COMMUNICATION.search(function):
        return "communication"
    if kernel.startswith("__amd_rocclr_"):
        return "runtime"
    # A kernel on narrower numbers often takes a double as a factor.
    if _DOUBLE.search(_without_factors(kernel)) and not _NARROW.search(kernel):
        return "fp64-matrix" if product else "fp64"
    if product and _FP32_PRODUCT.search(kernel) and not _TENSOR_CORES.search(kernel):
        return "fp32-matrix"
    return "matrix" if matrix else "other"


def framework_of(kernels: Iterable[str]) -> str | None:
    return next(
        (name for kernel in kernels for name, sign in _FRAMEWORKS.items() if sign.search(kernel)), None
    )


def matching(names: Sequence[str], pattern: re.Pattern[str], rows: Table) -> Table:
    """Which of the rows have such a name."""
    used = np.flatnonzero(np.bincount(rows["name"][rows["name"] >= 0], minlength=1))
    matches = np.zeros(len(names) + 1, bool)  # the last stands for an unknown name
    matches[used] = [bool(pattern.search(names[index])) for index in used.tolist()]
    chosen: Table = matches[rows["name"]]
    return chosen


def _without_factors(kernel: str) -> str:
    """The arrays of `step<4>(Particle*, double)` may be of any type."""
    template, bracket, arguments = kernel.rpartition(">(")
    return template + bracket + _DOUBLE_FACTOR.sub("", arguments)
