"""Runs a request in Slurm jobs: one for a tuning, and one for each count of nodes in a sweep."""

import math
import shlex
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gpudyno.diagnosis.scaling.analysis import analyse
from gpudyno.launch.sbatch import Script
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Skipped
from gpudyno.model.job import BatchJob
from gpudyno.model.report import Report
from gpudyno.model.tuning import Plan
from gpudyno.model.units import counted
from gpudyno.runners import slurm
from gpudyno.runners.process import termination_as_interrupt
from gpudyno.tuning import session
from gpudyno.tuning.hardware import Hardware
from gpudyno.tuning.launcher import starter
from gpudyno.tuning.request import Request
from gpudyno.tuning.script.launch_line import entered
from gpudyno.tuning.search.space import ladder
from gpudyno.tuning.slurm import job_script
from gpudyno.tuning.trials.runner import Progress
from gpudyno.tuning.trials.scratch import folder_for, held

_START_UP_S = 60  # for modules and Python, on top of the budget


@dataclass(frozen=True)
class _Job:
    request: Request
    asks: BatchJob
    minutes: int
    script: str
    folder: Path

    @property
    def name(self) -> str:
        gpus = f" with {counted(self.asks.gpus, 'GPU')}" if self.asks.gpus else ""
        return f"a job on {counted(self.asks.nodes or 1, 'node')}{gpus}"


def through_slurm(request: Request, agreed: Callable[[Report], bool], progress: Progress | None) -> Report:
    """Gives the plan itself if it is not agreed to."""
    with entered(request) as (own, found):
        app = session.prepared(own, Hardware(cores=((0,),)), found)
    given = request.script or request.set_up
    assert given
    script = job_script.header(given.header, None)  # the session runs the set-up lines itself, confined
    folder = folder_for(request, "slurm", str(script))
    jobs = _jobs(request, script, folder, launched=bool(starter(own.words)))
    plan = session.plan_report(request, app, _plan(jobs))
    if not agreed(plan):
        return plan
    try:
        with termination_as_interrupt(), held(folder), ExitStack() as stack:
            numbers = [stack.enter_context(_submitted(job)) for job in jobs]
            slurm.wait(numbers, lambda state: progress(state, 0.0) if progress else None)
    except KeyboardInterrupt:
        return Report(command=request.name, interrupted=True)
    return _merged({job.name: _result(job) for job in jobs})


def _jobs(request: Request, script: Script, folder: Path, *, launched: bool) -> list[_Job]:
    own, sweep = script.nodes or 1, request.sweep
    if not sweep:
        return [_job(request, script, folder)]
    counts = sweep.nodes or ladder(own if launched else 1)
    if max(counts) > 1 and not launched:
        raise GpudynoError("trials on several nodes need srun or mpirun in the launch line; give --nodes 1")
    parts = [
        replace(
            request,
            words=job_script.on_nodes(request.words, nodes, own, script.job("", "").tasks),
            budget_s=request.budget_s / len(counts),
            sweep=replace(sweep, nodes=(nodes,), cpu_baseline=sweep.cpu_baseline and nodes == 1),
        )
        for nodes in counts
    ]
    return [
        _job(part, job_script.header(script, None if nodes == own else nodes), folder / f"nodes-{nodes}")
        for nodes, part in zip(counts, parts, strict=True)
    ]


def _job(request: Request, header: Script, folder: Path) -> _Job:
    minutes = math.ceil((request.budget_s + _START_UP_S) / 60)
    # -E, as modules set PYTHONPATH and PYTHONHOME for another Python; -P, as the folder is the user's.
    body = [
        sys.executable,
        "-E",
        "-P",
        "-m",
        session.__name__,
        f"{folder}/request.json",
        f"{folder}/result.json",
    ]
    lines = [
        str(header),
        f"#SBATCH --job-name=gpudyno-{request.name} --time={minutes} --no-requeue",
        f"exec {shlex.join(body)}\n",
    ]
    return _Job(request, header.job("", ""), minutes, "\n".join(lines), folder)


def _plan(jobs: list[_Job]) -> Plan:
    def hours(counts: list[int | None]) -> float | None:
        return sum((count or 0) * job.minutes / 60 for count, job in zip(counts, jobs, strict=True)) or None

    cores = [(job.asks.tasks or job.asks.nodes or 1) * (job.asks.cpus_per_task or 1) for job in jobs]
    return Plan(
        settings=tuple(f"{job.name}, for at most {counted(job.minutes, 'minute')}" for job in jobs),
        seconds=60.0 * sum(job.minutes for job in jobs),
        gpu_hours=hours([job.asks.gpus for job in jobs]),
        core_hours=None if jobs[0].asks.exclusive else hours([*cores]),
        scripts=tuple(job.script for job in jobs),
    )


def _submitted(job: _Job) -> AbstractContextManager[str]:
    job.folder.mkdir(exist_ok=True)
    (job.folder / "result.json").unlink(missing_ok=True)
    (job.folder / "request.json").write_bytes(msgspec.json.encode(job.request))
    (script := job.folder / "job.sh").write_text(job.script, "utf-8", "surrogateescape")
    log = str(job.folder / "job.out").replace("%", "%%")
    # On the command line these outrank SBATCH_ variables too.
    options = [f"--output={log}", f"--error={log}", f"--chdir={job.request.folder}", f"--time={job.minutes}"]
    return slurm.submitted(script, options)


def _result(job: _Job) -> Report | str:
    # Listing the folder makes NFS look again for a file that another node wrote.
    if "result.json" not in {path.name for path in job.folder.iterdir()}:
        return f"the job ended without a result; see {job.folder / 'job.out'}"
    result: Report | str = msgspec.json.decode((job.folder / "result.json").read_bytes(), type=Report | str)
    return result


def _merged(results: dict[str, Report | str]) -> Report:
    reports = [result for result in results.values() if isinstance(result, Report)]
    if not reports:
        raise GpudynoError(next(iter(results.values())))
    first, studies = reports[0], [study for report in reports for study in report.scaling]
    assert first.tuning
    runs = {run.source: run for report in reports for run in report.runs}
    points = [point for study in studies for point in study.points]
    failed = [Skipped(name=name, reason=why) for name, why in results.items() if isinstance(why, str)]
    tunings = [report.tuning for report in reports if report.tuning]
    return replace(
        first,
        interrupted=any(report.interrupted for report in reports),
        tuning=replace(
            first.tuning,
            trials=tuple(trial for tuning in tunings for trial in tuning.trials),
            corrected=tuple(script for tuning in tunings for script in tuning.corrected),
            seconds=sum(tuning.seconds or 0 for tuning in tunings),
        ),
        scaling=(analyse(studies[0].system, studies[0].unit, points, runs),) if studies else (),
        runs=tuple(runs.values()),
        skipped=(*(each for report in reports for each in report.skipped), *failed),
    )
