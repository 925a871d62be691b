"""Kernels that keep the GPU busy and use little of it."""

import re
from collections.abc import Iterator, Sequence

from gpudyno.diagnosis.rule import rule
from gpudyno.diagnosis.rules.traces.judgement import Loss, findings, idle, kernels_alone, untraced
from gpudyno.model.finding import Finding
from gpudyno.model.report import Report
from gpudyno.model.trace import LIBRARY_CHOOSES_GRID, IdleCause, KernelUse, Trace, short_name

_LONG_S = 15e-6  # a shorter kernel is mostly its own start and end
_LARGE_SHARE = 0.3
_FEW_THREADS = 1 / 16  # of the slots: four warps, one for each scheduler of a multiprocessor
_FEW_REGISTERS = 40  # such a thread has few loads under way, so twice as many threads are still too few
_WARP = 32
_TILED_THREADS, _TILED_REGISTERS = 128, 96  # such a block works on a tile, as Triton's matrix kernels do
_BLOCKS_A_SECOND = 5e8  # from here on, starting the blocks takes much of a kernel's time
_HOST_SETS_THE_PACE = 0.3
_OTHER_LOSSES: tuple[IdleCause, ...] = ("sync", "allocation", "output")
_FP64_ACTIVE = 0.1
_FP64_ACTIVE_IN_JAX = 0.005  # its kernels' names have no types, and it uses no FP64 unless told to
_FP64_TENSOR_CORES = {(8, 0), (9, 0)}  # as fast as FP32 without them
_FULL_RATE_FP64 = {(6, 0), (7, 0), (8, 0), (9, 0), (10, 0)}  # half of FP32's; other GPUs have 1/32 or 1/64
_CUT_FP64 = re.compile(r"\bH(20|800)\b|Radeon(?! (Instinct|Graphics|(Pro )?VII))")  # unlike their relatives
_NO_TENSOR_CORES = re.compile(r"\b(GTX|MX\d+|T\d{3,4}|MI(25|50|60)|Vega|VII|(RX |W)[56]\d{3})\b")
_TENSOR_SPEED_UP = 3
_BF16_OVER_FP32, _BF16_OVER_FP32_ON_B200 = 20, 40  # its peak over what FP32 products reach


@rule("tensor-cores-unused")
def tensor_cores_unused(report: Report) -> Iterator[Finding]:
    """A trace shows it by the names of the libraries' kernels, on GPUs that have tensor cores."""

    def loss(trace: Trace) -> Loss | None:
        major = trace.capability[0] if trace.capability else 8
        if major < 7 or _NO_TENSOR_CORES.search(trace.model or ""):
            return None
        chosen = [kernel for kernel in _long(trace) if kernel.kind == "fp32-matrix"]
        share = _share(trace, chosen)
        summary = f"Matrix products take {share:.0%} of the time, and run in FP32 without the tensor cores."
        only_fp16 = trace.vendor == "amd" or major < 8
        most = _BF16_OVER_FP32_ON_B200 if major == 10 else _BF16_OVER_FP32
        return _narrower(trace, chosen, summary, _TENSOR_SPEED_UP, most, "fp16" if only_fp16 else "tensor")

    return findings(report, "tensor-cores-unused", loss)


@rule("double-precision")
def double_precision(report: Report) -> Iterator[Finding]:
    """A trace shows it by the types in the kernels' names. `profile` also reads the GPU's FP64 units.
    Outside a Python framework, matrix products on a GPU with fast FP64 are only a note."""

    def loss(trace: Trace) -> Loss | None:
        chosen = [kernel for kernel in _long(trace) if kernel.kind in ("fp64", "fp64-matrix")]
        least = _FP64_ACTIVE_IN_JAX if trace.framework == "jax" else _FP64_ACTIVE
        if (trace.fp64_active or 0) >= least * trace.computing and not trace.ranks[1:]:
            chosen = [
                kernel for kernel in _long(trace) if kernel.kind not in ("communication", "fp32-matrix")
            ]
        summary = (
            f"Kernels that compute in double precision (FP64) take {_share(trace, chosen):.0%} of the time."
        )
        cut = _CUT_FP64.search(trace.model or "")
        fast = (trace.capability in _FULL_RATE_FP64 or not trace.capability) and not cut
        products = _share(trace, [kernel for kernel in chosen if kernel.kind == "fp64-matrix"])
        fast_products = fast and 2 * products > _share(trace, chosen)
        fix = "fp64 products" if fast_products and trace.capability in _FP64_TENSOR_CORES else "fp64"
        # Division and functions such as sin() are many FP64 instructions, and one or two in FP32.
        found = _narrower(trace, chosen, summary, 1.7 if fast else 4, 20 if fast else 200, fix)
        return found._replace(minor=True) if found and fast_products and not trace.framework else found

    return findings(report, "double-precision", loss)


@rule("little-gpu-work")
def little_gpu_work(report: Report) -> Iterator[Finding]:
    """A trace shows kernels of 15 microseconds or more that together have blocks for at most a third of the
    multiprocessors, or that can take at most 1/16 of the thread slots (1/8 if shared memory holds a simple
    kernel back), or whose blocks are too small. Matrix kernels, and others whose blocks have many
    registers, need few threads and are judged by their blocks alone."""
    return findings(report, "little-gpu-work", lambda trace: _few_blocks(trace) or _few_threads(trace))


def _few_blocks(trace: Trace) -> Loss | None:
    share, count = untraced(trace, trace.few_blocks or 0), trace.multiprocessors or 0
    if share < _LARGE_SHARE:
        return None
    chosen = [
        kernel
        for kernel in _long(trace)
        if 3 * (kernel.blocks or count) <= count and kernel.kind not in LIBRARY_CHOOSES_GRID
    ]
    summary = (
        f"For {share:.0%} of the time the kernels have too few blocks: they use"
        f" {(trace.few_blocks_cover or 0) * count:.0f} of the GPU's {count} multiprocessors."
    )
    return _fuller(trace, chosen, summary, share * 0.6, "grid")


def _few_threads(trace: Trace) -> Loss | None:
    spent = sum(kernel.seconds for kernel in trace.kernels if kernel.kind != "communication")
    side_by_side = max(round(spent / max(trace.computing * trace.seconds, 1e-9)), 1)
    chosen = [
        kernel
        for kernel in _long(trace)
        if kernel.kind in ("other", "fp64") and _has_few_threads(kernel, side_by_side)
        # Those with few blocks may run side by side, which the other rule allows for.
        if 3 * (kernel.blocks or 0) > (trace.multiprocessors or 0)
    ]
    if (share := _share(trace, chosen)) < _LARGE_SHARE:
        return None
    limit = chosen[0].limit or "grid"
    summary = (
        f"Kernels that take {share:.0%} of the time can use only {chosen[0].fill:.1%} of the GPU's thread"
        f" slots, because of their {'small blocks' if limit == 'block' else limit}."
    )
    return _fuller(trace, chosen, summary, share * 0.5, limit)


def _has_few_threads(kernel: KernelUse, side_by_side: int) -> bool:
    fill, threads = kernel.fill or 1, kernel.threads or _WARP
    if threads >= _TILED_THREADS and (kernel.registers or 0) >= _TILED_REGISTERS:
        return False
    if kernel.limit == "grid":  # kernels on other streams fill the rest
        return fill * side_by_side <= _FEW_THREADS
    if kernel.limit == "block":
        starts_many = (kernel.blocks or 0) * kernel.calls >= _BLOCKS_A_SECOND * kernel.seconds
        return 2 * threads <= _WARP or (threads <= _WARP and starts_many)
    simple = kernel.limit == "shared memory" and 0 < (kernel.registers or 0) <= _FEW_REGISTERS
    return fill <= _FEW_THREADS * (2 if simple else 1)


def _least_left(kernel: KernelUse) -> float:
    """Of its time, once it fills the GPU. Larger blocks also save the time to start each one."""
    fill = kernel.fill or 0
    return min(fill, (kernel.threads or 0) / 512) if kernel.limit == "block" else fill


def _fuller(trace: Trace, chosen: Sequence[KernelUse], summary: str, likely: float, fix: str) -> Loss:
    spent = trace.kernel_seconds
    unused = sum(kernel.seconds * (1 - _least_left(kernel)) for kernel in chosen)
    evidence = (
        f"{_described(trace, kernel)}, as {kernel.blocks:,} blocks of {kernel.threads} threads"
        for kernel in chosen[:3]
    )
    return Loss(summary, evidence, likely, kernels_alone(trace) * (1 - unused / spent), fix)


def _narrower(
    trace: Trace, chosen: Sequence[KernelUse], summary: str, likely: float, most: float, fix: str
) -> Loss | None:
    if (share := _share(trace, chosen)) < _LARGE_SHARE:
        return None
    # Narrower numbers also halve the memory traffic of the other kernels.
    left = share / most + max(kernels_alone(trace) - share, 0) / 2
    return Loss(
        summary,
        (_described(trace, kernel) for kernel in chosen[:3]),
        share * (1 - 1 / likely),
        left,
        fix,
        changes="physics",
        minor=_host_sets_the_pace(trace),
    )


def _host_sets_the_pace(trace: Trace) -> bool:
    """Then the fix that keeps the precision comes first."""
    losses = (
        idle(trace, "launch", "cpu-work", "input"),
        idle(trace, "staging") + untraced(trace, trace.copies.share),
        *(idle(trace, cause) for cause in _OTHER_LOSSES if trace.repeats(cause)),
    )
    return max(losses) >= _HOST_SETS_THE_PACE


def _long(trace: Trace) -> list[KernelUse]:
    return [kernel for kernel in trace.kernels if kernel.seconds >= _LONG_S * kernel.calls]


def _share(trace: Trace, chosen: Sequence[KernelUse]) -> float:
    """Kernels that overlap share the time in which any ran."""
    spent = sum(kernel.seconds for kernel in trace.kernels if kernel.kind != "communication")
    part = sum(kernel.seconds for kernel in chosen) / max(spent, trace.computing * trace.seconds, 1e-9)
    return untraced(trace, part * trace.computing)


def _described(trace: Trace, kernel: KernelUse) -> str:
    return f"{short_name(kernel.name)} takes {_share(trace, [kernel]):.0%} of the time"
