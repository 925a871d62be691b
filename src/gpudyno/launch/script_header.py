"""Fits a Slurm header and a corrected launch line to each other."""

import dataclasses
import re
from collections.abc import Sequence

from msgspec.structs import replace

from gpudyno.launch import sbatch
from gpudyno.launch.command import Command
from gpudyno.launch.launchers import find_launch
from gpudyno.launch.sbatch import Script
from gpudyno.launch.script_steps import Steps, words_of
from gpudyno.launch.shell import Simple
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Fix
from gpudyno.model.job import BatchJob
from gpudyno.model.run import Run
from gpudyno.model.units import counted

_FOLLOWS_CPUS = r"""["']?\$\{?(?:SLURM_CPUS_\w+|OMP_NUM_THREADS)\b"""
_AS_THREADS = rf"(?:_THREADS=|_CPUS_PER_TASK=|--cpus-per-task[= ]| -c | -ntomp ){_FOLLOWS_CPUS}"


def size_of(tasks: int, cpus: int | None) -> str:
    each = " each" if tasks > 1 else ""
    return counted(tasks, "task") + (f" with {counted(cpus, 'CPU')}{each}" if cpus else "")


def may_grow(
    steps: Steps, targets: Sequence[Simple], job: BatchJob, tasks: int | None, cpus: int | None
) -> bool:
    """More CPUs for each task harm no step that takes them as threads. Ranks may be too many for the
    input, and mdrun refuses a thread count of its own that OMP_NUM_THREADS contradicts."""
    if tasks != (job.tasks or job.nodes or 1) or (cpus or 1) <= (job.cpus_per_task or 1):
        return False
    others = [each.text for each in steps.syntax.commands if each not in targets]
    uses = [text for text in others if re.search(r"SLURM_\w*CPU", text) and not text.startswith("echo ")]
    lines = (" ".join(steps.expanded(words_of(each))) for each in steps.launches if each not in targets)
    return not uses or not any(
        re.search(r"SLURM_\w*CPU|\$\{?OMP_NUM_THREADS| -nt(omp)? ", re.sub(_AS_THREADS, "", text))
        for text in (*uses, *lines)
    )


def within_header(
    script: Script, job: BatchJob, fix: Fix, run: Run, tasks: int | None, cpus: int | None, notes: list[str]
) -> Fix:
    """The fix with no more threads than the header has CPUs for."""
    had = job.tasks or job.nodes or 1
    if not tasks:
        return fix
    room, why = _cpus_for_each(job, tasks), "as its other launch lines rely on it"
    short = bool(cpus and cpus > room and not job.exclusive)
    threads = (fix.threads or run.threads or 1) * room // (cpus or 1)
    moved = fix.ranks and (tasks > had or (tasks != had and script.request(sbatch.GPUS_A_TASK)))
    if moved or (short and (not threads or room * tasks < (run.cores or 0))):
        raise GpudynoError(
            f"the fix needs {size_of(tasks, cpus)}, and other launch lines rely on the header as it is"
        )
    if short:
        notes.append(
            f"The script's header was left alone, {why}. So its line has {counted(threads, 'thread')}"
            " for each rank, and may gain less than the next command."
        )
        return replace(fix, threads=threads)
    if tasks != had:
        notes.append(f"The script's header was left alone, {why}.")
    return fix


def with_step_size(
    line: Command, job: BatchJob, tasks: int | None, cpus: int | None, *, kept: bool
) -> Command:
    """Under a header that is `kept` for other lines, the launcher must ask for its own share."""
    if not cpus or cpus <= (job.cpus_per_task or 1):
        return line
    if kept and tasks and (launch := find_launch(line.launcher)) and not launch.ranks:
        line = dataclasses.replace(line, launcher=launch.with_ranks(tasks))
    return line.with_srun_cpus(cpus)


def _cpus_for_each(job: BatchJob, tasks: int) -> int:
    """The most CPUs that each of so many tasks can have under the header as it is."""
    nodes = job.nodes or 1
    return (job.tasks or nodes) * (job.cpus_per_task or 1) // nodes // -(-tasks // nodes)


def with_resources(script: Script, job: BatchJob, tasks: int, cpus: int | None, gpus: int | None) -> Script:
    had_nodes = job.nodes or 1
    had_tasks = job.tasks or had_nodes
    if tasks != had_tasks:
        # The nodes must still hold both the cores and the GPUs.
        for_cores = -(-had_nodes * tasks * (cpus or 1) // (had_tasks * (job.cpus_per_task or 1)))
        nodes = min(had_nodes, tasks, max(for_cores, -(-had_nodes * (gpus or 0) // (job.gpus or 1))))
        script = script.with_request(sbatch.TASKS_A_NODE, None).with_request(sbatch.TASKS, tasks)
        script = script.with_nodes(nodes) if nodes != had_nodes else script
        # More tasks must not ask for more GPUs, nor fewer nodes for as many.
        if script.request(sbatch.GPUS_A_TASK) or (nodes != had_nodes and script.request(sbatch.GPUS)):
            script = script.with_request(sbatch.GPUS_A_TASK, None).with_request(sbatch.GPUS, gpus)
    elif cpus and cpus < (job.cpus_per_task or 1):
        return script
    if cpus and cpus != (job.cpus_per_task or 1):  # Slurm refuses --cpus-per-gpu beside it
        script = script.with_request(sbatch.CPUS_A_GPU, None).with_request(sbatch.CPUS_A_TASK, cpus)
    return script
