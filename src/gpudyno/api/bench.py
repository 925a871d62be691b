"""What can this node or cluster do, and is that what the hardware should do?"""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import cast, get_args

from msgspec.structs import replace

from gpudyno.api.arguments import listed, takes_paths
from gpudyno.benchmarks.cluster.messages import merge, results_of
from gpudyno.benchmarks.cluster.modules import run_alone, serial
from gpudyno.benchmarks.cluster.rounds import Rounds
from gpudyno.benchmarks.cluster.session import Session
from gpudyno.benchmarks.devices.inventory import Inventory, take_inventory
from gpudyno.benchmarks.devices.runtimes import describe_with_runtimes
from gpudyno.benchmarks.harness.hpl_options import hpl_options, refuse_unmet
from gpudyno.benchmarks.harness.request import Request, Size
from gpudyno.benchmarks.workers.accounting import accounted_for
from gpudyno.benchmarks.workers.pool import Pool
from gpudyno.benchmarks.workers.schedule import Progress, Results, run_benchmarks
from gpudyno.diagnosis.engine import diagnose
from gpudyno.model.catalogue import Benchmark, select
from gpudyno.model.errors import GpudynoError
from gpudyno.model.measurement import Measurement
from gpudyno.model.report import Report
from gpudyno.model.units import parse_duration
from gpudyno.runners.mpi import join, refusing_together
from gpudyno.runners.world import World

_ALSO_OVER_MPI = "contention", "network"


@takes_paths("matrix", "hpl_dat")
def bench(
    *names: str | Iterable[str],
    apis: str | Sequence[str] = (),
    devices: str | int | Sequence[str | int] = (),
    size: int | str = "auto",
    quick: bool = False,
    together: bool = False,
    allow_busy: bool = False,
    deadline: str | float = "2m",
    matrix: str | os.PathLike[str] | None = None,
    mechanism: str | None = None,
    hpl_n: int | None = None,
    hpl_nb: int | None = None,
    hpl_grid: str | tuple[int, int] | None = None,
    hpl_dat: str | os.PathLike[str] | None = None,
    hpl_share_update: bool = False,
    hpl_baseline: bool = True,
    mpi: bool = True,
    progress: Progress | None = None,
    keep: Callable[[Report], None] | None = None,
) -> Report:
    """Run the named benchmarks, or the default set, on every GPU; with no GPU, on the CPU.

    `size` 1 to 4 gives SHOC's problems. `quick` runs level 0, or the named benchmarks at size 1.
    Ctrl-C returns what was measured, with `interrupted` set. If nothing could be measured, it raises.

    Under mpirun or srun every rank must call this, unless `mpi` is false. Rank 0 gets the report and the
    others an empty one. There `keep` is given the figures so far now and then, in case the job is killed.
    """
    named: tuple[str, ...] = listed(names)
    apis, devices = listed(apis), listed(devices)
    deadline_s = parse_duration(deadline)
    world = join(deadline_s) if mpi else World()
    with refusing_together(world):
        benchmarks = select(named, quick)
        request = Request(
            names=named,
            size=_size(size, quick),
            quick=quick,
            together=together,
            deadline_s=deadline_s,
            matrix=None if matrix is None else _matrix(Path(matrix), world),
            mechanism=mechanism and _mechanism(mechanism),
            hpl=hpl_options(hpl_n, hpl_nb, hpl_grid, hpl_dat, hpl_share_update, hpl_baseline),
        )
        refuse_unmet(request.hpl, world.size, is_named=any(b.name == "hpl" for b in benchmarks))
    wanted = [str(device) for device in devices]
    if world.size == 1:
        report = _on_one_node(benchmarks, request, apis, wanted, allow_busy, progress)
    else:
        benchmarks += [] if named or quick else select(_ALSO_OVER_MPI, quick)
        report = Session(world, "bench", request.deadline_s, keep).run(
            lambda rank: Rounds(rank, request).run(benchmarks, progress), apis, wanted, allow_busy=allow_busy
        )
    return report if world.rank else diagnose(accounted_for(report, named))


def _size(size: int | str, quick: bool) -> Size:
    if str(size) not in get_args(Size):
        raise GpudynoError(f"there is no size {size!r}; there are 1, 2, 3, 4 and auto")
    return "1" if quick and size == "auto" else cast(Size, str(size))


def _matrix(path: Path, world: World) -> Path:
    from gpudyno.benchmarks.suite.spmv.matrices import read_matrix

    path.open("rb").close()  # its error says plainly what is wrong with the path
    if world.rank == 0:
        read_matrix(path)
    return path.resolve()


def _mechanism(name: str) -> str:
    from gpudyno.benchmarks.suite.s3d import check_mechanism

    check_mechanism(name)
    return name


def _on_one_node(
    benchmarks: Sequence[Benchmark],
    request: Request,
    apis: Sequence[str],
    devices: Sequence[str],
    allow_busy: bool,
    progress: Progress | None,
) -> Report:
    results, chosen, interrupted = Results(), Inventory((), ()), False
    items: list[object] = []
    try:
        with Pool() as pool:
            chosen = take_inventory(pool, apis, request.deadline_s).choose(devices, allow_busy=allow_busy)
            run_benchmarks(pool, chosen.devices, serial(benchmarks, request), request, results, progress)
            run_alone(pool, chosen.devices, benchmarks, request, items)
    except KeyboardInterrupt:
        interrupted = True
    machine = describe_with_runtimes(chosen.devices)
    order = {benchmark.name: position for position, benchmark in enumerate(benchmarks)}
    rows = sorted(
        results.measurements, key=lambda row: order.get(row.name.partition(".")[0], order.get("bus", 0))
    )
    items = [machine, *rows, *chosen.failures, *results.failures, *chosen.skipped, *results.skipped, *items]
    items = [replace(item, host=machine.host) if isinstance(item, Measurement) else item for item in items]
    return replace(merge("bench", [results_of(0, items)], 1), interrupted=interrupted)
