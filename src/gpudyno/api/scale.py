"""Measures how far a job scales."""

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from gpudyno.api.arguments import File, expanded, listed, takes_paths
from gpudyno.model.errors import GpudynoError
from gpudyno.model.report import Report
from gpudyno.model.units import parse_duration
from gpudyno.tuning.dispatch import Consent, places_of, run_request, words_of
from gpudyno.tuning.request import Request, Sweep
from gpudyno.tuning.trials.runner import Progress
from gpudyno.tuning.trials.stdin import Source

_MOST_TRIALS = 5000


@takes_paths("folder", "scratch", "sbatch", "stdin")
def scale(
    command: str | os.PathLike[str] | Sequence[str],
    *,
    nodes: int | Iterable[int] = (),
    gpus: int | Iterable[int] = (),
    ranks: int | Iterable[int] = (),
    ranks_per_gpu: int | Iterable[int] = (),
    threads: int | Iterable[int] = (),
    repeats: int = 3,
    cpu_baseline: bool = True,
    budget: str | float = "15m",
    rate: str | None = None,
    time: str | None = None,
    folder: str | os.PathLike[str] = ".",
    scratch: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    line: int | None = None,
    sbatch: str | os.PathLike[str] | None = None,
    submit: Consent = False,
    progress: Progress | None = None,
    accept_risks: Consent = False,
    writable: File | Iterable[File] = (),
    stdin: Source = None,
) -> Report:
    """Run the command at every combination of these sizes, and give the study in the report's `scaling`.

    `gpus` and `ranks` are those of each node. What is not listed doubles up to what the hardware has.
    The arguments from `rate` on are those of `tune`.
    """
    given = {"nodes": nodes, "gpus": gpus, "ranks": ranks, "ranks_per_gpu": ranks_per_gpu, "threads": threads}
    counts = {name: tuple(sorted(set(listed(values)))) for name, values in given.items()}
    for name, values in (*counts.items(), ("repeats", (repeats,))):
        if values and values[0] < (least := 0 if name == "gpus" else 1):
            raise GpudynoError(f"--{name.replace('_', '-')} takes counts of {least} or more")
    if counts["ranks"] and counts["ranks_per_gpu"]:
        raise GpudynoError("give --ranks or --ranks-per-gpu, not both")
    if (trials := repeats * math.prod(len(values) or 1 for values in counts.values())) > _MOST_TRIALS:
        raise GpudynoError(f"that makes {trials:,} trials, and a sweep takes at most {_MOST_TRIALS:,}")
    request = Request(
        words=words_of(command),
        folder=str(Path(folder).resolve()),
        budget_s=parse_duration(budget),
        scratch=str(Path(scratch).resolve()) if scratch else None,
        sweep=Sweep(**counts, repeats=repeats, cpu_baseline=cpu_baseline),
        rate_pattern=rate,
        time_pattern=time,
        writable=places_of(expanded(writable)),
    )
    return run_request(
        request,
        dry_run=dry_run,
        line=line,
        sbatch=sbatch,
        submit=submit,
        accept_risks=accept_risks,
        stdin=stdin,
        progress=progress,
    )
