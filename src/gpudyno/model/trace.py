"""The traces section of a report: where one GPU's time went, kernel by kernel."""

import re
from typing import Literal

from gpudyno.model.record import Record

IdleCause = Literal[
    "input",
    "output",
    "cpu-work",
    "ranks",
    "sync",
    "allocation",
    "staging",
    "launch",
    "queued",
    "blocked",
    "start-up",
    "tracer",
    "unknown",
]
# "matrix" is a matrix product, convolution or attention; "fp32-matrix" is one that uses no tensor cores.
# "runtime" is a copy or a fill that AMD's runtime does with a kernel, whose grid the user cannot choose.
KernelKind = Literal["communication", "runtime", "matrix", "fp32-matrix", "fp64-matrix", "fp64", "other"]
LIBRARY_CHOOSES_GRID: tuple[KernelKind, ...] = ("communication", "runtime")
FillLimit = Literal["grid", "block", "registers", "shared memory"]
SliceKind = Literal["kernel", "copy", "communication", "launch", "wait"]

IDLE_CAUSES: dict[IdleCause, str] = {
    "input": "the CPU waits for, or prepares, the next data",
    "output": "the CPU writes results",
    "cpu-work": "the CPU runs the program's own code",
    "ranks": "the CPU waits for other ranks",
    "sync": "the CPU stopped to wait for the GPU, so no work was queued",
    "allocation": "the CPU allocates or frees memory",
    "staging": "the CPU copies data through pageable memory",
    "launch": "the CPU is still launching the next kernel",
    "queued": "the GPU moves from one queued kernel to the next",
    "blocked": "queued work waits for another GPU or another process",
    "start-up": "the program is starting or ending",
    "tracer": "the tracing itself takes time",
    "unknown": "the trace does not show what the CPU does",
}

PAUSES: tuple[IdleCause, ...] = ("input", "output", "cpu-work")
SHORTEST_PAUSE_S = 4e-4  # frameworks take less than this between two launches
NOT_STEADY: tuple[IdleCause, ...] = ("start-up", "tracer")

_FEWEST_KERNELS, _SHORTEST_S = 200, 0.25
_FEWEST_OTHER_EVENTS = 1000  # copies and waits, which can fill a window before many kernels have run
_PLUMBING = re.compile(
    r"float\d?|double\d?|half|Half|BFloat16|bool|true|false|long|char|unsigned|const|void|array|Array|lambda"
    r"|operator|TensorIterator\w*|gpu_kernel\w*|\w*(Unary|Binary)Functor|ReduceOp|func_wrapper_t|TensorList\w*"
)


class Idle(Record, frozen=True, kw_only=True):
    cause: IdleCause  # what the host was doing
    share: float  # of the traced time
    count: int | None = None  # of pauses, synchronisations or allocations
    repeats: bool = True  # False if one event makes up most of it


class KernelUse(Record, frozen=True, kw_only=True):
    name: str
    calls: int
    seconds: float
    kind: KernelKind = "other"
    fill: float | None = None  # the share of the GPU's thread slots that a launch can take
    # Of its longest launch:
    blocks: int | None = None
    threads: int | None = None  # in a block
    registers: int | None = None  # of a thread
    limit: FillLimit | None = None  # what holds `fill` down


class Copies(Record, frozen=True, kw_only=True):
    """Between the host and the GPU, or between GPUs."""

    share: float = 0.0  # of the traced time, with no kernel running
    count: int = 0
    seconds: float = 0.0
    pageable_s: float = 0.0
    to_device_bytes: int | None = None
    to_host_bytes: int | None = None
    between_gpus_bytes: int | None = None
    repeats: bool = True  # False if most of their time lies before or after the loop


class SourceLine(Record, frozen=True, kw_only=True):
    """A line of the user's own Python code, on which the host was while it left the GPU idle."""

    file: str
    line: int
    function: str
    cause: IdleCause
    share: float  # of the traced time


class RankTime(Record, frozen=True, kw_only=True):
    """Shares of the traced time without the start-up and the end, for one process."""

    rank: int | None
    computing: float  # its kernels ran, communication left out
    communicating: float  # only its communication kernels ran
    waiting: float | None = None  # it waited for other ranks, by its Python stack or its pauses
    waiting_on_idle_gpu: float | None = None  # the part of that in which no rank used its GPU
    asleep: float | None = None  # none of its launching threads ran


class Slice(Record, frozen=True, kw_only=True):
    """One event of the short excerpt that is drawn as a timeline."""

    lane: str  # such as "stream 7"
    kind: SliceKind
    start_s: float  # from the start of the excerpt
    seconds: float


class Trace(Record, frozen=True, kw_only=True):
    source: str
    device: int
    seconds: float
    busy: float  # the share of the time in which a kernel or a copy ran
    idle: tuple[Idle, ...] = ()  # these shares and `busy` add up to 1
    kernels: tuple[KernelUse, ...] = ()  # all of them, the largest first

    job: str | None = None  # the same in the traces that are judged together
    host: str | None = None
    model: str | None = None
    vendor: Literal["nvidia", "amd"] = "nvidia"
    capability: tuple[int, int] | None = None
    multiprocessors: int | None = None
    recorder: str | None = None
    framework: str | None = None
    windows: int = 1
    covers: float | None = None  # the share of the job's loaded time that resembles these windows

    communication: float = 0.0  # the share of the time in which only communication kernels ran
    awaited: tuple[Idle, ...] = ()  # the parts of `communication` that are a wait for another host's pauses
    within_gpu: float = 0.0  # the part of `computing` in which the loop only copied or set the GPU's memory
    migration: float = 0.0  # the share of the time in which unified memory moved
    few_blocks: float | None = None  # the share of the time in which long kernels left most of the GPU empty
    few_blocks_cover: float | None = None  # the share of the multiprocessors that had a block meanwhile
    in_graphs: float | None = None  # the share of the kernels that graphs launched
    fp64_active: float | None = None  # of the FP64 units, by the GPU's own counters
    copies: Copies = Copies()
    lines: tuple[SourceLine, ...] = ()
    ranks: tuple[RankTime, ...] = ()
    excerpt: tuple[Slice, ...] = ()

    @property
    def launches(self) -> int:
        return sum(kernel.calls for kernel in self.kernels)

    @property
    def kernel_seconds(self) -> float:
        """Kernels that overlap each count in full."""
        return sum(kernel.seconds for kernel in self.kernels)

    @property
    def computing(self) -> float:
        """The share of the time in which kernels other than communication, or copies within the GPU, ran."""
        return max(0.0, self.busy - self.copies.share - self.communication)

    @property
    def long_enough(self) -> bool:
        """Whether it shows a loop, and not one or two events."""
        loop_s, most_calls = (
            self.seconds * self.steady,
            max((kernel.calls for kernel in self.kernels), default=0),
        )
        others = self.copies.count + self.idle_count("sync") + self.idle_count("allocation")
        repeats = most_calls >= 3 and (loop_s >= _SHORTEST_S or others >= _FEWEST_OTHER_EVENTS)
        return self.launches >= _FEWEST_KERNELS or repeats

    @property
    def steady(self) -> float:
        """The share of the time that is neither start-up nor the tracer's own."""
        return max(1 - self.idle_share(*NOT_STEADY), 1e-6)

    def idle_share(self, *causes: IdleCause) -> float:
        return sum(each.share for each in self.idle if each.cause in causes)

    def awaited_share(self, *causes: IdleCause) -> float:
        return sum(each.share for each in self.awaited if each.cause in causes)

    def repeats(self, cause: IdleCause) -> bool:
        return all(each.repeats for each in self.idle if each.cause == cause)

    def idle_count(self, cause: IdleCause) -> int:
        return sum(each.count or 0 for each in self.idle if each.cause == cause)

    @property
    def gpu(self) -> str:
        return f"GPU {self.device}"


def short_name(kernel: str, most: int = 64) -> str:
    """Without arguments and namespaces, but with the words of a template that tell what it computes."""
    text = re.sub(r"^void |\(anonymous namespace\)::|<unnamed>::", "", kernel)
    name, bracket, rest = re.split(r"([<(]|$)", text, maxsplit=1)
    name = name.rpartition("::")[2] or text
    if bracket == "<":
        words = re.findall(r"\b[A-Za-z]\w{3,}\b(?!::|\))", rest.partition(">(")[0])
        name += next((f"<{word}>" for word in words if not _PLUMBING.fullmatch(word)), "")
    return name if len(name) <= most else f"{name[: most - 3]}..."
