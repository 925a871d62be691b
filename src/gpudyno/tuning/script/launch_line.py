"""Turns a request that names a batch script into one for the launch line in it."""

import os
import re
import resource
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from gpudyno.launch.launchers import find_launch, program_name
from gpudyno.launch.shell import Simple, line_number, syntax_of
from gpudyno.model.app import APPS, spec
from gpudyno.model.errors import GpudynoError
from gpudyno.model.units import KIB
from gpudyno.runners.slurm import allocation
from gpudyno.tuning.any_command import known_titles
from gpudyno.tuning.choice import known_line
from gpudyno.tuning.request import BatchScript, Request
from gpudyno.tuning.sandbox.policy import has_landlock
from gpudyno.tuning.script.evaluation import MOST_RECORDS, UNKNOWN, Reached, evaluate, sourced, unreached
from gpudyno.tuning.slurm.job_script import on_nodes

_ONLY_NAMES_ONE = (
    r"echo|printf|which|type|command|file|ldd|ls|cat|grep|sed|cp|mv|rm|ln|mkdir|touch|chmod|rsync|tar|sbatch"
    r"|module|ml|spack|conda|source|\."
)
_ONLY_ASKS = {"-h", "-help", "--help", "-version", "--version", "help"}
_ONE_RANK = r"((-n|-np|-N|--ntasks|--nodes)[= ]?1 |--mpi=\S+ )+[^-]"  # and no other option
_ANY_RANKS = r"(-l |--label )?(hostname|nvidia-smi|echo|mkdir|cp|rm|--version|-V)( |$)"
SHELL_PREFIX = ("exec", "nohup", "eval")
_SHOWN = "|".join([r"OMP_\w+|\w+_VISIBLE_DEVICES", *(spec(app).variables for app in APPS)])
_ONLY_PRINTS = ("set", "echo", "printf", "date", "hostname", "pwd", "exit")


@dataclass(frozen=True)
class Found:
    request: Request  # as it was given, with the script
    launch: Reached
    earlier: tuple[Reached, ...]  # the commands before it, which trials do not run
    others: tuple[Reached, ...]  # those, and the ones after it
    turns: tuple[Reached, ...]  # the launch line again, each later time that the script comes to it
    alone: bool  # whether nothing else needs the header: no other application, ranks, or copy of the line
    side_by_side: bool  # whether the script starts several runs, and not all in the foreground
    unreached: tuple[str, ...]  # a sentence for each launch line in a branch that is not taken
    notes: tuple[str, ...]

    @property
    def script(self) -> BatchScript:
        assert self.request.script
        return self.request.script

    @property
    def words(self) -> tuple[str, ...]:
        words = self.launch.words
        return words[1:] if words[0] in SHELL_PREFIX else words

    @property
    def folder(self) -> Path:
        """A folder that the script would fill with copies is empty, so the originals serve."""
        home, there = Path(self.request.folder), self.launch.folder.resolve()
        copies = any(each.words[:1] in (("cp",), ("rsync",)) for each in self.earlier)
        return home if (copies and not there.is_relative_to(home)) or not there.is_dir() else there

    @property
    def why_missing(self) -> str:
        """Follows the name of an input that does not exist."""
        names = ", ".join(_programs(self.earlier))
        before = f"; the commands before line {self.launch.line} ({names}) are not run, so run them first"
        empty = f"; {_emptiness(self.launch)}" if self.launch.empty else ""
        return empty + (before if names else f"; {_failures(self.launch)}" if self.launch.failed else "")


def script_risks(request: Request) -> list[str]:
    script = request.script or request.set_up
    names = sourced(script) if script and not has_landlock() else []
    return [f"The script reads {name}, whose commands cannot be confined without Landlock." for name in names]


def find(request: Request) -> Found:
    script = request.script
    assert script
    reached = commands_of(request, job_variables(script))
    launches = list({each.written: each for each in reversed(reached) if _is_launch(each.words)}.values())
    if not launches:
        raise GpudynoError(f"{_why_no_launch(script, reached)}; give the launch line after --")
    passed = [each for each, words in unreached(script, reached) if _needs_header(words)]
    launch = _chosen(script, sorted(launches, key=lambda each: each.line), passed)
    if UNKNOWN in " ".join((*launch.words, launch.stdin or "")):
        raise GpudynoError(
            f"line {launch.line} of {script.name} needs the output of a command that could change your files;"
            " write the value there, or give the launch line after --"
        )
    earlier = tuple(reached[: reached.index(launch)])
    made = {word for each in earlier if each.words[:1] == ("chmod",) for word in each.words}
    for word in (word for word in launch.words if word.startswith("./") and word in made):
        if not (launch.folder / word).exists():
            raise GpudynoError(
                f"{script.name} makes {word} for line {launch.line}, and trials do not; make it first"
            )
    others = tuple(each for each in reached if each.written != launch.written)
    turns = tuple(each for each in reached if each.written == launch.written)[1:]
    first = min(each.written[0].start for each in launches)
    in_background = any(each.text == "&" and each.start > first for each in syntax_of(script.text).concurrent)
    side_by_side = in_background and bool(turns or launches[1:])
    alone = not (passed or side_by_side or any(_needs_header(each.words) for each in others))
    lines = dict.fromkeys(line_number(script.text, each.words[0].start) for each in passed)
    said = tuple(
        f"Another launch, on line {line} of {script.name}, is not reached now and is not tuned."
        for line in lines
    )
    notes = (*_notes(script, launch, others, repeated=bool(turns)), *said)
    return Found(request, launch, earlier, others, turns, alone, side_by_side, said, notes)


def commands_of(request: Request, variables: Mapping[str, str]) -> list[Reached]:
    script = request.script or request.set_up
    assert script
    given = {**variables, **dict.fromkeys(("SLURM_SUBMIT_DIR", "PBS_O_WORKDIR"), request.folder)}
    sourcing = has_landlock() or request.accepted
    return evaluate(script, Path(request.folder), given, request.writable, sourcing=sourcing)


def job_variables(script: BatchScript) -> dict[str, str]:
    """In an allocation, Slurm's variables there outrank those that the header implies."""
    given = script.header.variables(script.name)
    real = r"SLURM_(JOB_?ID|CPUS_ON_NODE|JOB_CPUS|TASKS_PER)" if script.submitted else r"SLURM_(?!JOB_NAME)"
    there = os.environ if allocation() else {}
    return given | {name: value for name, value in there.items() if name in given and re.match(real, name)}


@contextmanager
def entered(request: Request) -> Iterator[tuple[Request, Found | None]]:
    """The request for the launch line itself, while this process has the script's variables and limits."""
    if request.set_up:
        if not (reached := commands_of(request, job_variables(request.set_up))):
            raise GpudynoError(f"a file that {request.set_up.name} reads ends the script")
        end = reached[-1]
        with _environment_of(end):
            yield replace(request, notes=(*request.notes, *_set_up_notes(end))), None
        return
    if not request.script:
        yield request, None
        return
    found = find(request)
    launch, words = found.launch, found.words
    if request.script.submitted and (job := allocation()):
        header = request.script.header
        words = on_nodes(words, job.nodes, header.nodes or job.nodes, header.job("", "").tasks)
    stdin = str(found.folder / launch.stdin) if launch.stdin else request.stdin
    with _environment_of(launch):
        yield replace(request, words=words, folder=str(found.folder), stdin=stdin), found


@contextmanager
def _environment_of(launch: Reached) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(_set_variables, {name: os.environ.get(name) for name in launch.variables})
        _set_variables(launch.variables)
        for kind, size in (
            (resource.RLIMIT_STACK, launch.stack),
            (resource.RLIMIT_MEMLOCK, launch.locked_memory),
        ):
            old = resource.getrlimit(kind)
            stack.callback(resource.setrlimit, kind, old)
            resource.setrlimit(kind, (int(size) * KIB if size.isdecimal() else old[1], old[1]))
        yield


def _set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        elif UNKNOWN not in value:
            os.environ[name] = value


def _starts(words: Sequence[str]) -> bool:
    return bool(words) and not re.fullmatch(_ONLY_NAMES_ONE, program_name(words[0]))


def _needs_header(words: Sequence[str]) -> bool:
    """A helper such as `srun hostname` or `srun -n 1 gmx grompp` runs under any header."""
    if _is_launch(words):
        return True
    if not (launch := find_launch(words) if _starts(words) else None):
        return False
    after = " ".join((*launch.options, *launch.rest))
    return not (re.match(_ANY_RANKS, after) or (launch.ranks == 1 and re.match(_ONE_RANK, after)))


def _is_launch(words: Sequence[str]) -> bool:
    line = known_line(words) if _starts(words) else None
    quoted = line and re.search("['\"]", line[1].program)  # the shell has removed those of a real program
    return bool(line) and not quoted and _ONLY_ASKS.isdisjoint(words[-2:])


def _why_no_launch(script: BatchScript, reached: list[Reached]) -> str:
    if len(reached) >= MOST_RECORDS:
        return f"{script.name} has no launch line among its first {MOST_RECORDS} commands; no more are read"
    programs = "|".join(spec(app).program for app in APPS)
    if not (named := re.search(rf"(?m)^[^#\n]*(?<![\w.-])({programs}) +-", script.text)):
        return f"{script.name} starts none of {known_titles()}"
    failed = f" ({_failures(reached[-1])})" if reached and reached[-1].failed else ""
    where = f"line {line_number(script.text, named.start())} of {script.name}"
    return f"the {named[1]} on {where} is not reached, or is inside another command{failed}"


def _chosen(script: BatchScript, launches: list[Reached], passed: list[Simple]) -> Reached:
    def is_meant(command: Simple) -> bool:
        first, last = (line_number(script.text, at) for at in (command.words[0].start, command.words[-1].end))
        return first <= (script.line or first) <= last

    fitting = [each for each in launches if is_meant(each.command)]
    if len(fitting) == 1 or (fitting and script.line):
        return fitting[0]
    listed = ", ".join(f"--line {each.line} ({shlex.join(each.words)})" for each in launches)
    if script.line and any(map(is_meant, passed)):
        where = f"line {script.line} of {script.name}"
        raise GpudynoError(f"{where} is in a branch that the script does not take now; choose with {listed}")
    has = f"no launch line on line {script.line}" if script.line else f"{len(launches)} launch lines"
    raise GpudynoError(f"{script.name} has {has}; choose with {listed}")


def _programs(commands: Iterable[Reached]) -> list[str]:
    names = dict.fromkeys(program_name(each.words[0]) for each in commands if each.words)
    return [name for name in names if name not in (*_ONLY_PRINTS, UNKNOWN)]


def _failures(command: Reached) -> str:
    return f"{' and '.join(f'`{each}`' for each in command.failed)} failed here"


def _emptiness(launch: Reached) -> str:
    names = ", ".join(f"${name}" for name in launch.empty)
    return f"line {launch.line} has no value here for {names}"


def _set_up_notes(command: Reached) -> list[str]:
    failed = f"The script's {_failures(command)}, so trials may not start as your job does."
    return [failed] if command.failed else []


def _notes(
    script: BatchScript, launch: Reached, others: Iterable[Reached], *, repeated: bool
) -> Iterator[str]:
    unknown = [name for name, value in launch.variables.items() if UNKNOWN in (value or "")]
    known = ((name, value) for name, value in sorted(launch.variables.items()) if name not in unknown)
    shown = " ".join(f"{name}={value}" for name, value in known if value and re.fullmatch(_SHOWN, name))
    variables = f", which runs with {shown}" if shown else ""
    turn = " The script comes to it several times, and trials take the first." if repeated else ""
    names = ", ".join(_programs(others))
    not_run = f" The script's other commands ({names}) are not run." if names else ""
    yield f"The command is line {launch.line} of {script.name}{variables}.{turn}{not_run}"
    # Where the script would make a folder to work in, the originals of its inputs serve.
    if any(not each.startswith("cd ") or "mkdir" not in names for each in launch.failed):
        yield from _set_up_notes(launch)
    if launch.empty:
        yield f"The script's {_emptiness(launch)}."
    if unknown:
        yield f"Trials run without the script's {', '.join(unknown)}, whose command is not run."
    asked, job = script.header.job("", ""), None if script.submitted else allocation()
    if job and job.cpus_per_node:
        cpus = (asked.tasks or asked.nodes or 1) * (asked.cpus_per_task or 1)
        if (job.nodes * job.cpus_per_node != cpus and not asked.exclusive) or job.nodes != (
            asked.nodes or job.nodes
        ):
            yield f"Trials use this allocation's {job.nodes * job.cpus_per_node} CPUs, unlike the header."
