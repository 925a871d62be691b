"""Makes srun or mpirun start a layout of nodes, ranks and threads."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from gpudyno.launch.command import THREADS, Command
from gpudyno.launch.launchers import MPIRUN, SRUN, Launch, find_launch
from gpudyno.launch.options import option, with_option
from gpudyno.runners.open_mpi import is_open_mpi
from gpudyno.tuning.hardware import Hardware
from gpudyno.tuning.search.setting import Setting

Line = TypeVar("Line", bound=Command)

# The name after one of these may be a program's too, as in `-p test`.
_NAMING = ("-x", "-p", "--partition", "-J", "--job-name", "-A", "--account", "-q", "--qos")
# These tie GPUs to tasks or CPUs. srun refuses them beside another layout, or hands out the wrong GPUs.
_GPU_OPTIONS = (
    *("--gres", "-G", "--gpus", "--gpus-per-node", "--gpus-per-socket", "--gpus-per-task", "--cpus-per-gpu"),
    *("--ntasks-per-gpu", "--gpu-bind", "--tres-per-task", "--tres-bind"),
)
# A job's header passes them on to srun like this.
_GPU_VARIABLES = (
    *(f"SLURM_{name[2:].upper().replace('-', '_')}" for name in _GPU_OPTIONS[2:]),
    "SLURM_NTASKS_PER_TRES",
)


def starter(words: Sequence[str]) -> Launch | None:
    """The launch, if its launcher is one that trials can be laid out with."""
    launch = find_launch(words)
    return launch if launch and launch.launcher.layout else None


def can_launch(line: Command) -> bool:
    return bool(starter(line.launcher) or (not line.launcher and shutil.which("mpirun")))


def laid_out(line: Line, setting: Setting, hardware: Hardware) -> Line:
    found = starter(line.launcher)
    if not found and setting.ranks == 1:
        return line
    words = line.launcher or ("mpirun",)
    launcher, head, own, rest = found or Launch(MPIRUN, words[:1], words[1:], ())
    if setting.copies > 1:
        bare = replace(line, launcher=head[:-1])
        lost = line.sets_threads and not bare.sets_threads
        return bare.with_variable(THREADS, setting.threads) if lost else bare
    # Written for the user's own layout, these would contradict another.
    own = _without(own, [*launcher.ranks, *launcher.cpus, *launcher.layout.split()])
    own = tuple(word for word in own if not re.match(r"--cpu[-_]bind=.*(map|mask)_", word))
    options = _srun(setting, hardware, own) if launcher is SRUN else _mpirun(head[-1], setting, hardware)
    line = replace(line, launcher=(*head, *options, *own, *rest))
    return showing_gpus(line, setting.gpus, hardware) if launcher is SRUN and hardware.gpus else line


def showing_gpus(line: Line, count: int, hardware: Hardware) -> Line:
    """For a program that takes every GPU it can see."""
    found = starter(line.launcher)
    if not found or found.launcher is not SRUN:
        return line.with_variable(hardware.variable, ",".join(hardware.gpus[:count]))
    asked = (option(found.options, "--gres") or "").split(",")
    gres = [f"gpu:{count}"] * bool(count) + [each for each in asked if not re.match(r"$|none|gpu(:|$)", each)]
    own = _without(found.options, _GPU_OPTIONS)
    inherited = [name for name in _GPU_VARIABLES if name in os.environ and name not in found.head]
    unset = ("env", *(word for name in inherited for word in ("-u", name))) if inherited else ()
    return replace(
        line, launcher=(*unset, *found.head, f"--gres={','.join(gres) or 'none'}", *own, *found.rest)
    )


def under_srun(line: Command) -> bool:
    found = starter(line.launcher)
    return bool(found and found.launcher is SRUN)


def without_places(line: Line) -> Line:
    """Without the options that would send a trial's output, or the trial itself, to the user's folders."""
    if not (found := starter(line.launcher)):
        return line
    own = _without((*found.options, *found.rest), found.launcher.folders.split())
    return replace(line, launcher=(*found.head, *own))


def cpus_a_core(hardware: Hardware, options: str) -> int:
    """Slurm's CPUs are hardware threads, unless these options of srun or sbatch leave one to a core."""
    single = re.search(r"(?i)hint[= ]nomultithread|threads.per.core[= ]1\b", options)
    return 1 if single else hardware.threads // len(hardware.cores)


def _srun(setting: Setting, hardware: Hardware, own: Sequence[str]) -> list[str]:
    inherited = (f"{name}={os.environ.get(name)}" for name in ("SLURM_HINT", "SLURM_THREADS_PER_CORE"))
    smt = cpus_a_core(hardware, " ".join([*own, *inherited]))
    roomy = setting.ranks_per_node * setting.threads <= len(hardware.cores)
    options = [f"--ntasks={setting.ranks}", f"--cpus-per-task={setting.threads * (smt if roomy else 1)}"]
    if hardware.nodes > 1 or "SLURM_NTASKS_PER_NODE" in os.environ:
        options += [f"--nodes={setting.nodes}", f"--ntasks-per-node={setting.ranks_per_node}"]
    return options


def _mpirun(program: str, setting: Setting, hardware: Hardware) -> list[str]:
    options = ["-np", str(setting.ranks)]
    per_node = setting.ranks_per_node
    if not is_open_mpi(shutil.which(program)):
        return [*options, "-ppn", str(per_node)] if hardware.nodes > 1 else options
    if hardware.nodes > 1:
        options += ["--map-by", f"ppr:{per_node}:node"]
    if setting.threads > 1 or not hardware.whole_node:  # by default it would bind a whole rank to one core
        options += ["--bind-to", "none"]
    tasks = re.match(r"\d+", os.environ.get("SLURM_TASKS_PER_NODE", ""))
    return [*options, "--oversubscribe"] if tasks and per_node > int(tasks[0]) else options


def end_of_options(words: Sequence[str]) -> int:
    """The place of a wrapper, container or program, whose own options may be spelt like a launcher's."""
    programs = (
        at
        for at, (before, word) in enumerate(pairwise(("", *words)))
        if before not in _NAMING and shutil.which(word)
    )
    return next(programs, len(words))


def _without(words: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    end = end_of_options(words)
    own = tuple(words[:end])
    while own != (fewer := with_option(own, names, None)):
        own = fewer
    return (*own, *words[end:])
