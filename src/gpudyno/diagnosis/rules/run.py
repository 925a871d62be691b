"""The rules that hold for the log of any application."""

import re
from collections.abc import Iterator

from gpudyno.diagnosis.rule import rule
from gpudyno.model.failures import UNEXPLAINED, cause_of
from gpudyno.model.finding import Evidence, Finding
from gpudyno.model.job import BatchJob
from gpudyno.model.run import Run
from gpudyno.model.units import counted


@rule("run-failed")
def run_failed(run: Run) -> Iterator[Finding]:
    """Any program: its output ends in a fatal error. The finding says what to do if the GPU's memory ran
    out, the driver is too old, the build is for another GPU, or the job had no GPU."""
    if run.failure:
        cause = cause_of(run.failure.text) or UNEXPLAINED
        yield Finding(
            code="run-failed",
            severity="error",
            source=run.source,
            summary=cause.summary_of(run.failure.text),
            evidence=(run.failure,),
            try_=cause.advice,
        )


@rule("gpu-unused")
def gpus_held_by_a_cpu_run(run: Run) -> Iterator[Finding]:
    """Any application: the batch script asks for GPUs, and the log shows a run on the CPU."""
    if run.gpus == 0 and run.job and run.job.gpus and not (run.failure or run.job.shared):
        yield Finding(
            code="gpu-unused",
            severity="warning",
            source=run.source,
            summary=f"The job holds {counted(run.job.gpus, 'GPU')}, but this run used only the CPU.",
            evidence=_requests(run.job),
            try_="use the program's GPU build and turn its GPU mode on, or ask for no GPU",
        )


@rule("idle-gpu")
def gpus_left_idle(run: Run) -> Iterator[Finding]:
    """Any application: the batch script asks for more GPUs than the log shows in use. A script that runs
    several things at once is not judged."""
    if run.gpus and run.job and (run.job.gpus or 0) > run.gpus and not (run.failure or run.job.shared):
        yield Finding(
            code="idle-gpu",
            severity="warning",
            source=run.source,
            summary=f"The script asks for {run.job.gpus} GPUs, and this run uses {run.gpus}. The others "
            "cost as much and do nothing.",
            evidence=_requests(run.job),
            try_=f"ask Slurm for {counted(run.gpus, 'GPU')}; gpudyno scale shows whether more would pay",
        )


def _requests(job: BatchJob) -> tuple[Evidence, ...]:
    """Without their line numbers, which would be taken for the log's."""
    return tuple(Evidence(text=line.text) for line in job.evidence if re.search(r"gpu|gres|-G", line.text))
