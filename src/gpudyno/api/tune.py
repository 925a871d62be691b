"""Finds the best way to launch a job."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import get_args

from gpudyno.api.arguments import File, expanded, listed, takes_paths
from gpudyno.model.errors import GpudynoError
from gpudyno.model.report import Report
from gpudyno.model.tuning import GPU_PRICE, Goal
from gpudyno.model.units import parse_duration
from gpudyno.tuning.dispatch import Consent, places_of, run_request, words_of
from gpudyno.tuning.request import Request
from gpudyno.tuning.trials.runner import Progress
from gpudyno.tuning.trials.stdin import Source


@takes_paths("folder", "scratch", "sbatch", "stdin")
def tune(
    command: str | os.PathLike[str] | Sequence[str],
    *,
    goal: Goal = "speed",
    budget: str | float | None = None,
    mps: bool = False,
    gpu_price: float = GPU_PRICE,
    vary: Mapping[str, Sequence[object]] | None = None,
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
    """Try other launch lines for the command, as run in `folder`, and measure the best against it.

    A proven gain is the finding `slow-launch`, whose `try_` is the better line. For the goal "cost", a GPU
    is billed as `gpu_price` cores. A command of another application has placeholders, which `vary` gives
    values; its figure is the wall time, or the number that the pattern `rate` or `time` finds in its output.

    Without a `budget` it takes about a minute on one GPU, and up to three where more trials could change
    the answer.

    The command may be a batch script, which comes back corrected as that `try_`. If it has several launch
    lines, `line` is the number of the one to tune.

    Outside an allocation a batch script's trials run in a job, as do those of a command with `sbatch`, the
    script that lends it a header. The job is submitted only if `submit` is
    true, or is a function that returns true when shown the plan; otherwise the plan is returned.

    Trials can write only to their scratch folders and to `writable`. Where that cannot be enforced, a script
    or an unknown program runs only if `accept_risks`, which works like `submit`, agrees. Each trial reads
    `stdin`, a path or a file descriptor, as its standard input.
    """
    if goal not in get_args(Goal):
        raise GpudynoError(f"there is no goal {goal!r}; there are {', '.join(get_args(Goal))}")
    if mps and goal != "throughput":
        raise GpudynoError("--mps shares a GPU among copies, so it needs --goal throughput")
    if not gpu_price >= 0:
        raise GpudynoError("--gpu-price is a number of cores, and cannot be below zero")
    values = {name: tuple(dict.fromkeys(map(str, listed(given)))) for name, given in (vary or {}).items()}
    for name in (name for name, given in values.items() if not given):
        raise GpudynoError(f"--vary {name} has no values; write it like {name}=1,2,4")
    request = Request(
        words=words_of(command),
        folder=str(Path(folder).resolve()),
        budget_s=parse_duration("3m" if budget is None else budget),
        quick=budget is None,
        scratch=str(Path(scratch).resolve()) if scratch else None,
        goal=goal,
        mps=mps,
        gpu_price=gpu_price,
        vary=values,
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
