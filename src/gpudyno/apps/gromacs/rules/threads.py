"""Ranks and threads that do not suit the node."""

import re
from collections.abc import Iterator

from gpudyno.apps.gromacs import knobs
from gpudyno.apps.gromacs.line import GromacsLine
from gpudyno.apps.gromacs.profile import INTEGRATION, PME_RECEIVE, SEARCH, Profile, speed_rule
from gpudyno.diagnosis.log_finding import Draft
from gpudyno.model.units import counted

_LEAST_BUSY = 0.7
# For one atom on one thread. Pinned runs have taken up to 40 ns from cache and 150 ns from memory.
_SLOWEST_FROM_CACHE_S, _SLOWEST_FROM_MEMORY_S = 60e-9, 200e-9
_ATOMS_IN_CACHE = 10_000  # for each thread
_FORK_S = 1e-6  # for each thread
_SURE_SLOWDOWN = 1.5
_ENOUGH_S = 1.0
_LOST_UNPINNED = 0.09  # of the CPU's work
_WHILE_GPU_IDLES = (*SEARCH, *INTEGRATION)
_BESIDE_GPU_WORK = ("Force", "PME mesh")
_EFFICIENCY = 0.7
_STARVED, _ENOUGH = 4, 8  # threads for each GPU
_REMOVED = 0.8


@speed_rule("bad-affinity")
def bad_affinity(profile: Profile) -> Iterator[Draft]:
    """GROMACS: mdrun reports oversubscription, the job script gives fewer cores than mdrun starts
    threads, the threads got much less CPU time than wall time, or the update of an unpinned run is many
    times slower than any core would be. Threads that are only unpinned are a note, and so are a few threads
    that the launcher bound while the CPU sets the pace."""
    details = profile.details
    work = profile.of_kind("work")
    share = profile.share(row for row in work if not row.part_of)
    yield from _script(profile)
    if crowded := _crowding(profile):
        why, fix, crowding = crowded
        yield from profile.finding(
            why,
            profile.evidence((), "pinning", "threads") + profile.evidence(profile.rows("Update")),
            fix,
            saved=share * (1 - 1 / crowding) if profile.timed and crowding > 1 else None,
            at_most=share,
            severity="warning",
        )
    elif details.pinning == "external" and profile.slack > 0.5 and _is_short_of_cores(profile):
        yield from profile.finding(
            "The launcher bound the threads, and the log does not say to how many cores. "
            "If they share one, more threads will not help, so check this first.",
            profile.evidence((), "pinning", "threads"),
            "mpirun --bind-to none, or srun with one CPU for each thread in --cpus-per-task",
        )
    elif details.pinning == "unpinned" and (profile.run.cores or 2) > 1:
        yield from profile.finding(
            "mdrun did not pin its threads, so they move between cores. Runs that share a node each need "
            "their own -pinoffset.",
            profile.evidence((), "pinning"),
            profile.launch.set(pin="on"),
            saved=_LOST_UNPINNED * share if profile.timed else None,
        )


def _is_short_of_cores(profile: Profile) -> bool:
    cores, threads = profile.run.cores or 0, profile.run.threads or 0
    return profile.on_gpu and profile.timed and threads > 1 and profile.cores_to_use >= 2 * cores


def _script(profile: Profile) -> Iterator[Draft]:
    run, details = profile.run, profile.details
    if not run.job or not run.cores or (run.job.exclusive and not run.job.cpus_per_task):
        return
    job, threads = run.job, run.cores * details.simulations
    given = (job.cpus_per_task or 1) * (job.tasks or job.nodes or 1)
    if given < threads:
        fitted = (details.simulations == 1 and details.hardware_threads) or threads
        unsaid = " unless the site has another default" if not job.cpus_per_task else ""
        yield from profile.finding(
            f"mdrun starts {threads} threads, and the script gets {counted(given, 'CPU')}{unsaid}.",
            job.evidence + profile.evidence((), "threads", "pinning"),
            # Slurm refuses a request for more CPUs than the node has.
            profile.layout(profile.ranks, max(fitted // profile.ranks, 1))
            if threads > fitted
            else profile.launch,
            severity="info" if unsaid and details.pinning == "pinned" else "warning",
        )


def _crowding(profile: Profile) -> tuple[str, GromacsLine | str, float] | None:
    """What shows that threads share cores, the line to run, and how many share each."""
    run, details = profile.run, profile.details
    if not run.cores or not run.threads:
        return None
    warned = (
        re.search(r"(\d{1,6}) logical", details.lines["pinning"].text) if "pinning" in details.lines else None
    )
    cpus = int(warned[1]) * (run.nodes or 1) if warned else details.hardware_threads
    available = max(cpus // details.simulations, 1) if cpus else run.cores
    if details.pinning == "oversubscribed" or available < run.cores:
        why = f"The run starts {run.cores} threads, more than it has CPUs."
        ranks = profile.ranks if profile.on_gpu else min(profile.ranks, knobs.well_decomposed(available))
        threads = max(min(available, run.cores - 1) // ranks, 1)
        return why, profile.layout(ranks, threads), run.cores / available
    busy = _idle(profile)
    if details.pinning == "pinned" and not busy:
        return None
    remedy = "Give each thread a core (--cpus-per-task under Slurm, --bind-to none with mpirun) and pin them."
    pinned: GromacsLine | str = profile.launch.set(pin="on")
    if details.pinning == "pinned":
        remedy = "They were pinned, so most likely something else used their cores."
        pinned = "run it on free cores; runs that share a node each need their own -pinoffset"
    if busy:
        return f"The threads got a CPU for only {busy:.0%} of the time. {remedy}", pinned, 1 / busy
    if (slowdown := _update_slowdown(profile)) > _SURE_SLOWDOWN:
        return f"Update is slower than any core would be, so threads share cores. {remedy}", pinned, slowdown
    return None


def _idle(profile: Profile) -> float | None:
    """The share of the time that threads ran, if that is too low to be waiting for files."""
    core_s, cores = profile.details.core_s, profile.run.cores
    if not (core_s and cores and profile.timed) or profile.wall_s < _ENOUGH_S or profile.pme_ranks:
        return None
    busy = core_s / (cores * profile.wall_s)
    asleep = profile.share_of("Write traj.") + profile.gpu_wait
    return busy if busy + asleep < _LEAST_BUSY else None


def _update_slowdown(profile: Profile) -> float:
    run, details = profile.run, profile.details
    if details.inputs.get("integrator") != "md" or not (run.atoms and run.steps and (run.threads or 1) > 1):
        return 0.0
    threads = run.threads or 1
    atoms = run.atoms / (profile.pp_ranks * threads)
    each = _SLOWEST_FROM_CACHE_S if atoms < _ATOMS_IN_CACHE else _SLOWEST_FROM_MEMORY_S
    slowest = _FORK_S * threads + each * atoms
    return profile.share_of("Update") * profile.wall_s / run.steps / slowest


@speed_rule("shared-gpu")
def shared_gpu(profile: Profile) -> Iterator[Draft]:
    """GROMACS: members of a -multidir job are mapped to the same GPU while mdrun sees another that
    nothing uses."""
    details = profile.details
    tasks = [task for task in details.gpu_tasks if task.startswith("PP")]
    used = len({task.partition(":")[2] for task in details.gpu_tasks})
    visible = (details.gpus_detected or 0) // (profile.run.nodes or 1)
    if details.simulations > 1 and len(tasks) > used * profile.pp_ranks and visible > used:
        yield from profile.finding(
            f"{len(tasks) // profile.pp_ranks} simulations share {counted(used, 'GPU')} of the {visible} "
            "that mdrun sees on the node. Use the others too, if they are this job's.",
            profile.evidence(profile.of_kind("gpu-wait"), "gpu_tasks", "hardware"),
            profile.launch.set(gpu_id=None, gputasks=None),
            saved=0.7 * profile.gpu_wait * (1 - used / visible) if profile.timed else None,
            at_most=profile.gpu_wait,
            severity="warning",
        )


@speed_rule("too-few-threads")
def too_few_threads(profile: Profile) -> Iterator[Draft]:
    """GROMACS: rows that threads share are large, the CPU seldom waits for the GPU, and the run has fewer
    threads than its share of the cores, or under four for each GPU."""
    run, details = profile.run, profile.details
    shares_node = details.simulations > 1 or "-pinoffset" in (run.command or "")
    if not profile.on_gpu or not run.cores or shares_node:
        return
    gpus = run.gpus or profile.ranks
    starved, wanted = run.cores < _STARVED * gpus, profile.cores_to_use
    # From 2022 mdrun counts only the cores that the job may use, so the node may have more.
    must_ask = starved and wanted < 2 * run.cores and (details.newest >= (2022, 0) or not details.cores)
    threads = (_ENOUGH * gpus if must_ask else wanted) // profile.ranks
    if threads * profile.ranks < 1.5 * run.cores or not (starved or (profile.timed and run.gpus)):
        return
    rows = profile.rows(*_WHILE_GPU_IDLES, *_BESIDE_GPU_WORK)
    share = profile.share(rows)
    shortened = 1 - run.cores / (threads * profile.ranks)
    delaying = share - profile.share_of(*_BESIDE_GPU_WORK) * (1 - profile.slack)
    summary = f"The run has {counted(run.cores, 'thread')} for {counted(gpus, 'GPU' if run.gpus else 'rank')}"
    summary += f", and work that threads share took {share:.0%} of the time." if profile.timed else "."
    if profile.ranks_may_share_gpus and run.cores >= _STARVED:
        advice = f"{threads} threads for each rank, but only if each has a GPU of its own"
        yield from profile.finding(summary, profile.evidence(rows), advice, at_most=shortened * share)
        return
    cpus = threads if details.thread_mpi is False else threads * profile.ranks
    yield from profile.finding(
        f"{summary} The job needs the cores too: under Slurm, --cpus-per-task={cpus}.",
        profile.evidence((), "threads", "hardware") + profile.evidence(rows),
        profile.layout(profile.ranks, threads),
        saved=_EFFICIENCY * shortened * delaying if profile.timed else None,
        at_most=shortened * share,
        severity="info" if profile.resident and details.bonded != "cpu" else "warning",
    )


@speed_rule("too-many-ranks")
def too_many_ranks(profile: Profile) -> Iterator[Draft]:
    """GROMACS: several ranks share the only GPU, or more than three share each of several (two, if update
    is on the GPU), and launches and exchanges are large. They cost little while the ranks still wait for
    the GPU: with update on the CPU, five ranks on one GPU have been as fast as two."""
    gpus, ranks = profile.run.gpus, profile.ranks
    if not gpus or ranks <= gpus * (1 if gpus == 1 else 2 if profile.resident else 3):
        return
    exchange = profile.of_kind("communication") + profile.rows("Domain decomp.")
    spare = 1 - gpus / ranks
    # One rank has nothing to exchange; one for each GPU still has.
    overhead = spare * profile.share(profile.launching) + profile.share(exchange) * (
        1 if gpus == 1 else spare / 2
    )
    summary = f"{ranks} ranks share {counted(gpus, 'GPU')}."
    if profile.timed:
        summary += f" Their extra launches and exchanges took about {overhead:.0%} of the time."
    threads = min((profile.run.cores or 0) // gpus, knobs.MOST_THREADS)
    launch = profile.layout(gpus, threads or None)
    # Ranks then use cores better than threads do.
    cpu_heavy = profile.details.pme == "cpu" and not profile.resident
    exposed = 1.0 if profile.waits_hide_in_communication else profile.slack
    weight = max(exposed, 0.5 if profile.resident else 0.2) * (0.6 if cpu_heavy else 1.0)
    yield from profile.finding(
        summary,
        profile.evidence((), "gpu_tasks") + profile.evidence(profile.launching + exchange),
        launch if profile.details.pme == "gpu" else launch.set(npme=None),
        saved=_REMOVED * overhead * weight if profile.timed else None,
        at_most=profile.share(profile.launching + exchange + profile.rows(PME_RECEIVE)),
        severity="warning" if ranks >= 4 * gpus and not cpu_heavy else "info",
    )
