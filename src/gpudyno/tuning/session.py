"""Carries a request out on the hardware at hand. Run as a module, it is the body of a Slurm job."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gpudyno.launch.command import Command
from gpudyno.launch.launchers import SRUN
from gpudyno.machine.atomic_write import write_whole
from gpudyno.machine.describe import describe_machine
from gpudyno.model.errors import GpudynoError
from gpudyno.model.report import Report
from gpudyno.model.secrets import redacted, without_secrets
from gpudyno.model.tuning import Plan, Tuning
from gpudyno.runners.mps import require_mps
from gpudyno.runners.process import termination_as_interrupt
from gpudyno.runners.slurm import allocation
from gpudyno.tuning.any_command import AnyLine, Other
from gpudyno.tuning.application import Application, Context
from gpudyno.tuning.choice import application
from gpudyno.tuning.hardware import BusyError, Hardware, require_idle_gpus, usable_hardware
from gpudyno.tuning.launcher import starter
from gpudyno.tuning.request import Request
from gpudyno.tuning.sandbox.confinement import Sandbox
from gpudyno.tuning.sandbox.files import MissingInputError
from gpudyno.tuning.sandbox.gaps import find_gap, unknown_programs
from gpudyno.tuning.sandbox.redirection import require_mounted_copy
from gpudyno.tuning.script.correction import UncorrectableError, corrected
from gpudyno.tuning.script.launch_line import Found, entered, script_risks
from gpudyno.tuning.search.final import PLANNED_PAIRS
from gpudyno.tuning.search.sweep import Sweeper, sizes
from gpudyno.tuning.search.tuner import QUICK_S, Tuner
from gpudyno.tuning.trials.conditions import conditions
from gpudyno.tuning.trials.journal import Journal
from gpudyno.tuning.trials.runner import Progress, Trials
from gpudyno.tuning.trials.scratch import folder_for, held, scratch_of

_SHORTEST_S, _LONGEST_S = 1.0, 120.0
_TUNE_LENGTHS = 75  # in a budget; start-up and the final take the rest


class NoConsentError(GpudynoError):
    """Trials would take risks that the user has not accepted."""

    def __init__(self, risks: Sequence[str]) -> None:
        super().__init__(f"{' '.join(risks)} Nothing was run; add --yes to run it anyway.")


def carry_out(request: Request, progress: Progress | None = None) -> Report:
    with entered(request) as (request, found):
        return _carried_out(request, found, progress)


def _carried_out(request: Request, script: Found | None, progress: Progress | None) -> Report:
    app = prepared(request, _hardware(request), script)
    require_idle_gpus(app.hardware)
    if (found := risks(app)) and not request.accepted:
        raise NoConsentError(found)
    app.notes += found
    if app.hardware.forbidden_gpus:
        app.notes.append(f"Trials get no GPU, as Slurm or {app.hardware.variable} gives this job none.")
    if request.mps:
        require_mps()
    folder, machine = folder_for(request), describe_machine()
    interrupted = False
    with termination_as_interrupt(), held(folder), ExitStack() as stack:
        app.set_up()
        trials = Trials(
            app, Journal(folder, conditions(app, machine, request)), request.budget_s, stack, progress
        )
        work = Sweeper(trials, request.sweep) if request.sweep else Tuner(trials, request)
        try:
            if work.run():
                trials.journal.finish()
        except KeyboardInterrupt:
            interrupted = True
        except BusyError as error:
            interrupted = True
            app.notes.append(f"Stopped, as {error}.")
    report = work.report()
    assert report.tuning
    offered = [(name, setting) for name, setting in work.settings.items() if setting.copies == 1]
    scripts, notes = [], dict.fromkeys(report.tuning.notes)
    for name, setting in offered if script else ():
        assert script
        try:
            scripts.append(corrected(script, app, setting, name, folder))
        except UncorrectableError as error:
            notes[str(error)] = None
    tuning = replace(report.tuning, corrected=tuple(scripts), notes=tuple(notes))
    return replace(report, tuning=tuning, interrupted=interrupted, machines=(machine,))


def planned(request: Request, hardware: Hardware | None = None) -> Report:
    """Runs no trial."""
    with entered(request) as (request, found):
        app = prepared(request, hardware := hardware or _hardware(request), found)
    if request.sweep:
        settings = [size.size() for size in sizes(request.sweep, hardware, app.gpus)]
        settings += ["no GPU"] if app.gpus and request.sweep.cpu_baseline else []
    else:
        settings = [
            knob for knob in (*app.KNOBS, *request.vary) if knob != "copies" or request.goal == "throughput"
        ]
    hours = request.budget_s / 3600 * hardware.nodes
    plan = Plan(
        settings=tuple(settings),
        seconds=request.budget_s,
        gpu_hours=hours * len(hardware.gpus),
        core_hours=hours * len(hardware.cores),
        risks=risks(app),
    )
    return plan_report(request, app, plan)


def plan_report(request: Request, app: Application, plan: Plan) -> Report:
    goal = None if request.sweep else request.goal
    tuning = Tuning(command=str(app.line(app.own)), goal=goal, plan=plan, notes=tuple(app.notes))
    return Report(command=request.name, tuning=tuning)


def prepared(request: Request, hardware: Hardware, script: Found | None = None) -> Application:
    """Reads the inputs, and sets up the sandbox."""
    if script and script.side_by_side:  # pinned as one that has the node, all would share the same cores
        hardware = replace(hardware, whole_node=False)
    small = len(hardware.gpus) <= 1 and hardware.nodes == 1
    quick = request.quick and small and request.goal != "throughput" and not request.vary
    if sweep := request.sweep:
        lengths = 3 * (len(sizes(sweep, hardware, len(hardware.gpus))) + 1) * sweep.repeats
        length_s, spare_s = min(request.budget_s / lengths, 6.0), 0.0
    else:
        length_s = (QUICK_S if quick else request.budget_s) / _TUNE_LENGTHS
        spare_s = 0.3 * request.budget_s / PLANNED_PAIRS
    length_s = min(max(length_s, _SHORTEST_S), _LONGEST_S)
    earlier = (
        tuple(each.words for each in script.earlier if each.folder == script.launch.folder) if script else ()
    )
    context = Context(
        Path(request.folder), scratch_of(request), hardware, length_s, spare_s, quick, request.stdin, earlier
    )
    try:
        app = application(request, context)
    except MissingInputError as error:
        why = script.why_missing if script else ""
        gap = find_gap(Command(request.words[0], request.words[1:]), context.folder)
        if gap and gap.mounts and str(error).startswith("/"):
            why = "; if that path is in the container, start it in your folder and give the file's name alone"
        raise GpudynoError(f"{error}{why}") from None
    app.notes[:0], app.risks = script.notes if script else request.notes, script_risks(request)
    app.inputs.require_small()
    require_mounted_copy(app.line(app.own), context.folder)
    app.sandbox = Sandbox(
        cache=folder_for(request) / "cache",
        writable=request.writable,
        stdin=Path(request.stdin) if request.stdin else None,
        gap=find_gap(app.line(app.own), context.folder),
        required=bool(_unknown(app)) and not request.accepted,
    )
    return app


def risks(app: Application) -> tuple[str, ...]:
    """What the user must accept before any trial runs, in whole sentences."""
    found = list(app.risks)
    if (gap := app.sandbox.gap) and (unknown := _unknown(app)):
        found.append(
            f"Trials cannot be confined, as {gap.reason}. Each runs in a copy of your files, "
            f"but {' or '.join(unknown)} could change any file that you can."
        )
    if unseen := app.hardware.unseen:
        found.append(
            f"Nothing shows whether another job is using GPU {', '.join(unseen)}, as the driver hides its "
            "load and its processes (MIG does that). Trials could slow that job down."
        )
    return tuple(found)


def _unknown(app: Application) -> list[str]:
    """The scripts and programs of which gpudyno cannot tell what they write."""
    line = app.line(app.own)
    around = [line.program] if isinstance(app, Other) else unknown_programs(line, app.context.folder)
    return [*around, *app.inputs.scripts]


def _hardware(request: Request) -> Hardware:
    launcher = starter(request.words)
    if launcher and launcher.launcher is SRUN and not allocation():
        raise GpudynoError(
            "srun would queue a job for each trial: give your batch script or --sbatch, or use salloc"
        )
    line = AnyLine.parse(request.words)
    hardware = usable_hardware(line.environment if line else {}, launched=bool(launcher))
    confined = any(Path(word).name in ("taskset", "numactl", "hwloc-bind") for word in request.words)
    return replace(hardware, whole_node=False) if confined else hardware


def _main(request: Path, result: Path) -> None:
    """The result is a report, or the reason that there is none."""
    try:
        outcome: Report | str = carry_out(msgspec.json.decode(request.read_bytes(), type=Request))
    except (GpudynoError, OSError) as error:
        outcome = str(error)
    saved = without_secrets(outcome) if isinstance(outcome, str) else redacted(outcome)
    write_whole(result, msgspec.json.encode(saved).decode())


if __name__ == "__main__":
    _main(*map(Path, sys.argv[1:]))
