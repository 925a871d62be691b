"""Does the hardware stay right and fast under load?"""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

from gpudyno.api.arguments import listed
from gpudyno.benchmarks.cluster.rank import Rank
from gpudyno.benchmarks.cluster.session import Session
from gpudyno.benchmarks.devices.inventory import Inventory, take_inventory
from gpudyno.benchmarks.stress.trial import NEARLY_ALL, stress_device, with_skipped_loads
from gpudyno.benchmarks.workers.accounting import reasons
from gpudyno.benchmarks.workers.pool import Pool
from gpudyno.benchmarks.workers.schedule import Progress
from gpudyno.diagnosis.engine import diagnose
from gpudyno.machine.describe import describe_machine
from gpudyno.model.device import CPU, DeviceInfo
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Skipped
from gpudyno.model.report import Report
from gpudyno.model.stress import CardStress, Stress
from gpudyno.model.units import counted, parse_duration
from gpudyno.runners.mpi import join, refusing_together
from gpudyno.runners.world import World

_APIS = ("cuda", "opencl")
_LISTING_S = 60


def stress(
    duration: str | float = "60s",
    *,
    api: str | None = None,
    devices: str | int | Sequence[str | int] = (),
    allow_busy: bool = False,
    deadline: str | float = "60s",
    mpi: bool = True,
    progress: Progress | None = None,
) -> Report:
    """Load all GPUs at once with verified GEMM, FFT and memory patterns. An error finding fails its GPU.

    `api` is "cuda" or "opencl"; by default each GPU gets the first that reaches it. A GPU that says
    nothing for `deadline` has hung. Ctrl-C returns what was measured, with `interrupted` set.
    Under mpirun or srun every rank must call this, unless `mpi` is false, and rank 0 gets the report.
    """
    deadline_s = parse_duration(deadline)
    world = join(deadline_s) if mpi else World()
    with refusing_together(world):
        seconds = parse_duration(duration)
        if api not in (None, *_APIS):
            raise GpudynoError(f"stress runs through cuda or opencl, not {api!r}")
    names = [str(device) for device in listed(devices)]
    if world.size == 1:
        return diagnose(
            with_skipped_loads(_on_one_node(seconds, api, names, allow_busy, deadline_s, progress))
        )
    work = partial(_on_rank, seconds=seconds, deadline_s=deadline_s, all_cards=not names, progress=progress)
    report = Session(world, "stress", max(deadline_s, _LISTING_S)).run(
        work, [api] if api else (), names, allow_busy=allow_busy
    )
    if world.rank == 0 and not (report.stress or report.interrupted):
        raise GpudynoError(_why_nothing(report.skipped, names))
    return diagnose(with_skipped_loads(report))


def _on_rank(
    rank: Rank, seconds: float, deadline_s: float, all_cards: bool, progress: Progress | None
) -> None:
    """Of ranks that share a card only the first loads it, as it takes nearly all the memory."""
    with rank.step("stress"):
        rank.emit(Stress(seconds=seconds, missing=tuple(f"{rank.host}: {each}" for each in rank.faults)))
        infos = _one_for_each_card(rank.assignment.devices, with_cpu=not all_cards)
        if not (infos and rank.assignment.is_first):
            rank.world.idle_barrier()
            return
        doing = f"loading the devices of {counted(rank.world.size, 'rank')}"
        with rank.watchdog.paused():
            card = stress_device(
                *(rank.pool, infos[0], seconds),
                deadline_s=deadline_s,
                memory_share=_memory_share(infos[0]),
                barrier=rank.world.idle_barrier,
                tell=lambda done: progress(doing, done) if progress and rank.world.rank == 0 else None,
            )
            rank.emit(Stress(seconds=seconds, cards=(card,)))


def _on_one_node(
    seconds: float,
    api: str | None,
    devices: Sequence[str],
    allow_busy: bool,
    deadline_s: float,
    progress: Progress | None,
) -> Report:
    trials: list[Future[CardStress]] = []
    chosen, interrupted = Inventory((), ()), False
    threads = ThreadPoolExecutor(max_workers=256)
    try:
        with Pool() as pool:
            everything = take_inventory(pool, [api] if api else (), max(deadline_s, _LISTING_S))
            chosen = everything.choose(devices, allow_busy=allow_busy)
            infos = _one_for_each_card(chosen.devices, with_cpu=bool(devices))
            if not infos and not chosen.faults:
                raise GpudynoError(_why_nothing(chosen.skipped, devices))
            start = threading.Barrier(len(infos) or 1)
            doing = f"loading {counted(len(infos), 'device')}"
            for info in infos:
                trials.append(
                    threads.submit(
                        stress_device,
                        *(pool, info, seconds),
                        deadline_s=deadline_s,
                        memory_share=_memory_share(info),
                        barrier=start.wait,
                        tell=lambda done: progress(doing, done) if progress else None,
                    )
                )
            wait(trials)
    except KeyboardInterrupt:
        interrupted = True
    cards = tuple(trial.result() for trial in trials)
    threads.shutdown()
    return Report(
        command="stress",
        interrupted=interrupted,
        stress=Stress(seconds=seconds, cards=cards, missing=chosen.faults),
        machines=(describe_machine(),),
        skipped=chosen.skipped,
    )


def _memory_share(info: DeviceInfo) -> float:
    return 0.5 if info.unavailable else NEARLY_ALL  # a busy card's user needs some too


def _one_for_each_card(infos: Sequence[DeviceInfo], *, with_cpu: bool) -> list[DeviceInfo]:
    """The CPU only when it is named: a node whose cards are gone must not pass on it."""
    first: dict[str, DeviceInfo] = {}
    for info in infos:
        if info.api in _APIS and (with_cpu or not info.is_cpu):
            first.setdefault(info.card, info)
    return list(first.values())


def _why_nothing(skipped: Sequence[Skipped], devices: Sequence[str]) -> str:
    if list(devices) == [CPU]:
        return "only OpenCL can load the CPU; it needs PoCL, or gpudyno's extra opencl-cpu"
    cause = reasons(skipped) or "none was found (--device cpu loads the CPU, through OpenCL)"
    return f"no GPU to load: {cause}"
