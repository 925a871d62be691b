"""Time lost between ranks."""

from collections.abc import Iterator

from gpudyno.apps.gromacs import knobs
from gpudyno.apps.gromacs.profile import PME_RECEIVE, Profile, speed_rule
from gpudyno.diagnosis.log_finding import Draft
from gpudyno.model.finding import Fix
from gpudyno.model.run import Timer

_LARGE_SHARE = 0.2
_UNAVOIDABLE = 0.08
_COMMUNICATION_RECOVERED = 0.35
_ATOMS_THAT_HIDE_EXCHANGE = 50_000  # for each rank
_IMBALANCE_RECOVERED = 0.7
_PME_IMBALANCE_RECOVERED = 0.6
_MOST_GPUS_TO_SPLIT = 4
_IDLE_BESIDE_ONE_GPU = 0.7  # PME usually takes a GPU about a third as long as the rest of the step
_COPIES_OF_A_RESIDENT_STEP = 0.08  # these hide in Wait GPU state copy


@speed_rule("communication-bound")
def communication_bound(profile: Profile) -> Iterator[Draft]:
    """GROMACS: the communication rows, less what load imbalance explains, take a fifth of the time or
    more. With GPU-aware MPI those rows also hold the wait for the GPU, so they count only with few atoms
    for each rank."""
    run = profile.run
    rows = profile.of_kind("communication")
    share = profile.share(rows)
    exchange = share - (profile.details.imbalance_loss or 0.0)
    if profile.ranks == 1 or run.gpus == 1 or exchange < _LARGE_SHARE:
        return
    unclear = profile.waits_hide_in_communication
    if unclear and (run.atoms or _ATOMS_THAT_HIDE_EXCHANGE) / profile.pp_ranks >= _ATOMS_THAT_HIDE_EXCHANGE:
        return
    if profile.resident and profile.details.direct_communication is None:
        yield from profile.finding(
            f"{profile.ranks} ranks spent {share:.0%} of the time in the rows for exchanging data. With "
            "GPU-aware MPI that is mostly waiting for a busy GPU, which is no loss.",
            profile.evidence(rows),
            "give the whole md.log, which shows how the GPUs communicate",
            at_most=share,
        )
        return
    pme_ranks = (profile.pme_ranks + 1) // 2 if profile.ranks > 2 else 0
    ranks = knobs.well_decomposed((profile.ranks + 1) // 2 - pme_ranks) + pme_ranks
    launch = profile.layout(ranks, run.threads)
    yield from profile.finding(
        f"{profile.ranks} ranks spent {share:.0%} of the time exchanging data or waiting for each other. "
        "Half as many, on fewer nodes, may be no slower.",
        profile.evidence(rows),
        launch.set(npme=pme_ranks) if launch.count("npme") else launch,
        saved=_COMMUNICATION_RECOVERED * (exchange - _UNAVOIDABLE),
        at_most=share,
    )


@speed_rule("load-imbalance")
def load_imbalance(profile: Profile) -> Iterator[Draft]:
    """GROMACS: mdrun's own figure for the time spent waiting due to load imbalance."""
    details = profile.details
    if not (lost := details.imbalance_loss) or not profile.timed:
        return
    report = details.lines["balancing"].text if "balancing" in details.lines else ""
    can_switch_on = "unsupported" not in report and ("off" in report or profile.launch.value("dlb") == "no")
    ranks = max(profile.ranks // 2, 1)
    fewer = profile.layout(ranks)
    fewer = fewer.set(npme=(profile.pme_ranks + 1) // 2) if fewer.count("npme") else fewer
    yield from profile.finding(
        f"Ranks spent {lost:.0%} of the time waiting for the busiest one. "
        + ("Load balancing was off." if can_switch_on else "Fewer and larger domains even the work out."),
        profile.evidence((), "imbalance_loss", "balancing"),
        profile.launch.set(dlb="yes") if can_switch_on else fewer,
        saved=_IMBALANCE_RECOVERED * lost,
        at_most=lost,
    )


@speed_rule("pme-imbalance")
def pme_imbalance(profile: Profile) -> Iterator[Draft]:
    """GROMACS: ranks wait in Wait + Recv. PME F, or the PME ranks idle in PME wait for PP. With direct
    GPU communication the PME rank's timers do not show when its GPU idles, so only the layout counts: one
    GPU for PME and one for everything else is uneven, unless Wait + Recv. PME F takes 30% of the time."""
    idle = [row for row in profile.timers if row.name in ("PME wait for PP", "Wait + Comm. X/F")]
    if profile.pme_ranks and idle:
        yield from _on_gpu(profile, idle) if profile.details.pme == "gpu" else _on_cpu(profile, idle)


def _on_cpu(profile: Profile, idle: list[Timer]) -> Iterator[Draft]:
    details, ranks = profile.details, profile.ranks
    waiting = profile.rows(PME_RECEIVE)
    pme_work = profile.pme_ranks * (1 - profile.share(idle))
    pp_work = profile.pp_ranks * (1 - profile.share(waiting))
    if pme_work + pp_work <= 0:
        return
    needed = max(round(ranks * pme_work / (pme_work + pp_work)), 1)
    balanced = ranks - knobs.well_decomposed(ranks - min(needed, ranks // 2))
    if balanced == profile.pme_ranks or 2 * balanced > ranks:
        return
    lost = details.pme_imbalance_loss
    if lost is None:
        more = balanced > profile.pme_ranks
        lost = profile.share(waiting) if more else profile.share(idle) * profile.pme_ranks / ranks
    yield from profile.finding(
        f"The PME ranks idled {profile.share(idle):.0%} of the time, and the others waited "
        f"{profile.share(waiting):.0%} for them.",
        profile.evidence(idle + waiting, "pme_load", "pme_imbalance_loss"),
        profile.layout(ranks).set(npme=balanced, dd=None),
        saved=_PME_IMBALANCE_RECOVERED * lost,
        at_most=lost,
    )


def _on_gpu(profile: Profile, idle: list[Timer]) -> Iterator[Draft]:
    details, ranks = profile.details, profile.ranks
    waiting = profile.rows(PME_RECEIVE)
    receiving = [row for row in profile.timers if row.name == "Wait PME Recv. PP X"]
    # The rank then only queues work, so its waits fill the step however busy its GPU is.
    direct = details.direct_communication or receiving
    rank_waits, wait_share = profile.share(idle + receiving), profile.share(waiting)
    idle_share = _IDLE_BESIDE_ONE_GPU if direct else rank_waits
    evidence = profile.evidence(idle + waiting, "gpu_tasks")
    has_own_gpu = profile.run.gpus in (ranks, None)
    if has_own_gpu and ranks <= (2 if direct else _MOST_GPUS_TO_SPLIT) and idle_share > 2 * wait_share + 0.1:
        unsure = profile.ranks_may_share_gpus
        summary = f"The PME rank waited for work {idle_share:.0%} of the time."
        if direct:
            summary = (
                "One of the two ranks does only PME, which is usually much the smaller part of the work. "
                "With direct GPU communication, the timers do not show how long its GPU idles."
            )
            evidence = profile.evidence((), "gpu_tasks", "direct_communication") or evidence
        yield from profile.finding(
            f"{summary} With two ranks on each GPU, its GPU takes pair forces too.",
            evidence,
            f"{2 * ranks} ranks with -npme 1, but only if the run has {ranks} GPUs"
            if unsure
            else profile.layout(2 * ranks).set(npme=1),
            saved=None if unsure else 0.3 * idle_share / ranks,
            at_most=(1 if direct else idle_share) / ranks,
        )
    elif wait_share > rank_waits and not profile.waits_hide_in_communication:
        yield from profile.finding(
            f"The ranks waited {wait_share:.0%} of the time for the one PME GPU, which cannot serve so many. "
            "Fewer GPUs would be about as fast; PME tuning, if it is off, shifts work away from it.",
            evidence,
            profile.launch.set(tunepme=True) if "notunepme" in profile.launch.options else profile.tune,
            saved=_PME_IMBALANCE_RECOVERED * wait_share / 2,
            at_most=wait_share,
        )


@speed_rule("staged-communication")
def staged_communication(profile: Profile) -> Iterator[Draft]:
    """GROMACS: a run on several GPUs lacks the line "GPU direct communication will be used". Releases in
    which it could give wrong forces get the advice to upgrade instead. 2025.0 with thread-MPI staged its
    PME transfers by mistake."""
    details = profile.details
    regressed = details.oldest == details.newest == (2025, 0) and details.thread_mpi and profile.pme_ranks
    staged = details.direct_communication is False or regressed
    if not (profile.on_gpu and staged and profile.ranks > 1 and profile.run.gpus != 1):
        return
    obstacle = profile.against_direct_communication
    needs_upgrade = regressed or (obstacle and obstacle.kind in ("release", "wrong-forces"))
    if obstacle and not needs_upgrade:
        return
    rows = [
        row for row in profile.of_kind("communication") if row.name != "Comm. energies" and not row.part_of
    ]
    rows += profile.rows(PME_RECEIVE) if details.pme == "gpu" else []
    share = profile.share(rows)
    summary = "Coordinates and forces go between GPUs through the host"
    summary += f", and the exchange rows took {share:.0%} of the time." if profile.timed else "."
    fix: Fix | str = Fix(variables={**knobs.direct_communication(details)})
    if needs_upgrade:
        summary += f" Direct communication is ruled out: {obstacle}." if obstacle else " 2025.1 mends that."
        fix = "a current GROMACS, which communicates directly by default"
    elif not details.thread_mpi and not details.gpu_aware_mpi:
        summary += " The MPI library must be GPU-aware. If it is and mdrun cannot tell, "
        summary += "add GMX_FORCE_GPU_AWARE_MPI=1."
    elif details.oldest >= (2025, 0):
        fix = Fix(variables={"GMX_DISABLE_DIRECT_GPU_COMM": None})
    # With update on the CPU the data must visit the host anyway.
    saved = share / 2 + _COPIES_OF_A_RESIDENT_STEP if profile.resident else share / 4
    yield from profile.finding(
        summary,
        profile.evidence(rows, "gpu_tasks", "gpu_aware_mpi"),
        fix,
        saved=saved if profile.timed else None,
        at_most=share + profile.share_of("Wait GPU state copy") / 2,
        severity="warning" if profile.resident else "info",
    )
