"""Runs that failed, and builds or releases with known faults."""

import re
from collections.abc import Iterator

from gpudyno.apps.gromacs import knobs
from gpudyno.apps.gromacs.line import GromacsLine
from gpudyno.apps.gromacs.profile import Profile, speed_rule
from gpudyno.diagnosis.log_finding import Draft, log_rule
from gpudyno.model.details.gromacs import GromacsDetails
from gpudyno.model.failures import BLOWN_UP, TOO_MANY_DOMAINS, cause_of
from gpudyno.model.finding import Evidence
from gpudyno.model.run import Run

_TASKS = {
    "update": "Update task",
    "bonded": "onded interactions",
    "pme": "PME interactions",
    "nb": "onbonded",
}
_NO_PME_RANK = "PME on a GPU with several ranks needs exactly one PME rank."
_UNMET = "-{} gpu is a demand that this build, node or input cannot meet."
# The share of the force time that is likely to go, and the most that wider vectors can take off.
_OVER_SSE, _OVER_NONE = (0.3, 0.75), (0.65, 0.94)
_MOST_RANKS = 100_000


@speed_rule("risky-release")
def risky_release(profile: Profile) -> Iterator[Draft]:
    """GROMACS: direct GPU communication on three or more GPUs before 2022.6 (SYCL: 2023.1), or with
    bonded work on the CPU before 2023.3; and PLUMED with update on the GPU."""
    details = profile.details
    obstacle = profile.against_direct_communication
    risky = obstacle and obstacle.kind == "wrong-forces"
    if risky and profile.run.version and details.direct_communication and profile.ranks > 1:
        yield from profile.finding(
            f"Direct GPU communication was on, and {obstacle}.",
            profile.evidence((), "direct_communication"),
            "GROMACS 2023.3 or later",
        )
    if profile.resident and "plumed" in details.features:
        yield from profile.finding(
            "PLUMED with update on the GPU has given wrong dynamics without any error.",
            profile.evidence((), "update", "plumed"),
            profile.launch.set(update="cpu"),
        )


@log_rule("run-failed")
def run_failed(run: Run, details: GromacsDetails) -> Iterator[Draft]:
    """GROMACS: errors that come from the launch line, such as a rank count that the box cannot be divided
    into, get a line that avoids them."""
    if run.finished:
        return
    profile = Profile(run, details)
    if remedy := _remedy(profile, run.failure.text) if run.failure else _silent_failure(profile):
        evidence = run.failure or Evidence(text=run.command or "")
        yield from profile.finding(remedy[0], (evidence,), remedy[1], severity="error")


def _silent_failure(profile: Profile) -> tuple[str, GromacsLine] | None:
    """These errors go only to the screen, and the log just stops before the tasks are assigned."""
    launch = profile.launch
    if profile.details.nonbonded:
        return None
    if profile.details.gpu_support == "disabled" and "gpu" in map(launch.value, _TASKS):
        return "The line demands a GPU, and this build has no GPU support.", launch.set(
            **dict.fromkeys(_TASKS)
        )
    doomed = (
        launch.value("pme") == "gpu" and (launch.count("ntmpi") or 1) > 1 and "npme" not in launch.options
    )
    return (_NO_PME_RANK, launch.set(npme=1)) if doomed else None


def _remedy(profile: Profile, error: str) -> tuple[str, GromacsLine | str] | None:
    launch = profile.launch
    if cause_of(error) == TOO_MANY_DOMAINS:
        knows_ranks = profile.run.ranks or launch.ranks
        return TOO_MANY_DOMAINS.summary, _fewer_ranks(profile) if knows_ranks else TOO_MANY_DOMAINS.advice
    if "-npme" in error and "PME tasks were required" in error:
        return _NO_PME_RANK, launch.set(npme=1)
    if "PME tuning was still active" in error:
        return "The timers were reset while PME tuning was still going on.", launch.set(tunepme=False)
    if re.search("OpenMP threads without specifying the number of|-npme.*without.*-ntmpi", error):
        return "On GPUs mdrun needs the rank count as well.", launch.with_ranks(1, thread_mpi=True)
    if "OMP_NUM_THREADS" in error and launch.count("ntomp"):
        return "OMP_NUM_THREADS contradicts -ntomp.", launch.with_environment(
            OMP_NUM_THREADS=launch.value("ntomp")
        )
    if "total number of threads requested" in error:
        return "-nt contradicts -ntmpi and -ntomp.", launch.set(nt=None)
    if "thread-MPI" in error and not profile.details.thread_mpi and {"ntmpi", "nt"} & launch.options.keys():
        line = launch.with_ranks(launch.ranks or 1, thread_mpi=False).set(ntmpi=None, nt=None)
        return "This build takes its rank count from the MPI launcher.", line
    demanded = [task for task, words in _TASKS.items() if launch.value(task) == "gpu" and words in error]
    if demanded and "GPU" in error:
        tasks = _TASKS if demanded[0] == "nb" else demanded[:1]
        return _UNMET.format(demanded[0]), launch.set(**dict.fromkeys(tasks))
    if "Update task on the GPU was required" in error and not profile.run.command:
        return _UNMET.format("update"), "the same line without -update gpu"
    if re.search("Can ?not open file|does not exist|No such file", error):
        return (
            "mdrun could not open a file.",
            "start it in the folder that holds the input, or give -s its path",
        )
    if re.search("LINCS|can ?not be settled|moved (?:too far|more than)|not finite|nan$|is nan", error):
        return BLOWN_UP.summary, BLOWN_UP.advice
    return None


def _fewer_ranks(profile: Profile) -> GromacsLine:
    """At most two thirds of the domains, on the same cores."""
    run, details, launch = profile.run, profile.details, profile.launch
    had, had_pme = run.ranks or launch.ranks or 1, launch.count("npme") or 0
    threads = run.threads or launch.count("ntomp")
    cores = had * threads if threads else launch.count("nt")
    cpus = (details.hardware_threads or 0) // details.simulations
    named = launch.value("gpu_id") or launch.value("gputasks") or ""
    ids = dict.fromkeys(named.split(",") if "," in named else named)
    gpus = len(ids) * (run.nodes or 1) or details.gpus_detected
    # Each node and each GPU must get as many ranks as the others, if they did before.
    shared_by = [count for count in (run.nodes, gpus) if count and had % count == 0]

    def pme_ranks(ranks: int) -> int:
        return max(had_pme * ranks // had, 1) if had_pme and ranks > 1 else 0

    def flaws(ranks: int) -> tuple[bool, ...]:
        uneven = details.simulations == 1 and any(ranks % count and ranks > count for count in shared_by)
        too_wide = (cores or cpus) > ranks * knobs.MOST_THREADS or ranks * details.simulations < (
            run.nodes or 1
        )
        added = -(cores or cpus) % ranks  # the threads that it takes to give each rank as many
        return uneven, too_wide, 0 < cpus < (cores or cpus) + added, added > 0

    most = max((had - had_pme) * 2 // 3, 1)
    counts = (
        ranks
        for ranks in range(min(had, _MOST_RANKS), 0, -1)
        if (domains := ranks - pme_ranks(ranks)) <= most and knobs.decomposes_well(max(domains, 1))
    )
    ranks = min(counts, key=flaws)
    if cores:
        threads = -(-cores // ranks)
        threads = max(cpus // ranks, 1) if 0 < cpus < ranks * threads else threads
    line = profile.layout(ranks, threads).set(dd=None)
    line = line.set(gputasks=None, gpu_id=",".join(ids)) if launch.value("gputasks") else line
    return line.set(npme=pme_ranks(ranks) or None) if had_pme else line


@speed_rule("slow-build")
def slow_build(profile: Profile) -> Iterator[Draft]:
    """GROMACS: the build has SSE or no SIMD at all, the CPU has AVX, and forces on the CPU set the pace."""
    if not (simd := profile.details.narrow_simd):
        return
    rows = profile.rows("Force", "PME mesh")
    share = profile.share(rows)
    likely, most = _OVER_SSE if simd.startswith("SSE") else _OVER_NONE
    yield from profile.finding(
        f"This build's SIMD level is {simd}, and the CPU has AVX."
        + (f" Forces on the CPU took {share:.0%} of the time." if profile.timed else ""),
        profile.evidence((), "simd") + profile.evidence(rows),
        "a GROMACS built on this kind of node with -DGMX_SIMD=AUTO",
        saved=likely * share * profile.exposed(share) if profile.timed else None,
        at_most=most * share,
    )
