"""Works out, from a job's submit line and script, which files it wrote its output to."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from gpudyno.launch.launchers import program_name
from gpudyno.launch.options import option
from gpudyno.launch.sbatch import Script, split_options
from gpudyno.launch.script_steps import LONGEST_VALUE, Steps, assigned, words_of
from gpudyno.model.accounting import AccountedJob
from gpudyno.model.app import APPS, spec
from gpudyno.model.modules import app_part

_OUTPUT, _ERROR = ("--output", "-o"), ("--error", "-e")
_SCREEN_OPTIONS = ("-o", "-screen", "--output", "--output-file")  # in place of the screen
_LOG_OPTIONS = ("-o", "-log", "-l")  # in place of the default log
_RESOURCES = (
    r"(?:-[NncGatpAq] ?|--(?:nodes|ntasks|gres|gpus|cpus-per|tasks-per|array|time|partition|account|qos|mem)"
    r"[\w-]*[= ])[\w:,.%-]+"
)
_ASKS_FOR_GPUS = re.compile(r"-G|--gpus|--gres.*gpu").match
_REDIRECTION = re.compile(r"""(>>?|\btee(?: -a)? )\s*((?:"[^"]*"|[^\s<>|&;])+)""")
_REDIRECTS_OUTPUT = re.compile(r"(?<![2>])>(?!&|>?\s*/dev/std)").search
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-[^}]*)?\}")


class OutputFile(NamedTuple):
    path: PurePath
    appended: bool = False  # so that it may also hold the runs of earlier jobs
    expected: bool = False  # so that its absence is worth a word
    launches: frozenset[int] = frozenset()  # the commands whose runs it holds, unless it is the job's
    off_screen: bool = False  # so that the job's own output does not have these runs


class Submission(NamedTuple):
    options: list[str]
    script: str | None
    arguments: list[str]


def started_by(job: AccountedJob) -> str:
    """sbatch, srun or salloc, or "" if it is not known."""
    return PurePath(job.submit_line.partition(" ")[0]).name


def submission(job: AccountedJob) -> Submission:
    """Slurm keeps the submit line without its quotes, so a space in any value but the name misleads."""
    line = job.submit_line.replace(job.name, "name", 1) if job.name.split()[1:] else job.submit_line
    words = line.split()[1:]
    if started_by(job) != "sbatch":
        return Submission([], None, [])
    options, rest = split_options(words)
    return Submission([word for each in options for word in each], next(iter(rest), None), list(rest[1:]))


def with_submitted_requests(script: Script, job: AccountedJob) -> Script:
    """Options on the submit line override the script's, so they become its last directives."""
    requests = re.findall(rf"(?<!\S){_RESOURCES}", " ".join(submission(job).options))
    if job.request.gpus and not script.job("", "").gpus and not any(map(_ASKS_FOR_GPUS, requests)):
        requests.append(f"--gpus={job.request.gpus}")  # asked for by a variable, or by the site's defaults
    at = max(script.directives(), default=0) + 1
    return Script((*script.lines[:at], *(f"#SBATCH {each}" for each in requests), *script.lines[at:]))


def output_files(job: AccountedJob, script: Script | None) -> list[OutputFile]:
    """Its standard output and error first, and then the logs that the script names."""
    options = submission(job).options
    directives = [script.lines[at].split()[1:] for at in script.directives()] if script else []
    sources = [options, *reversed(directives)]
    usual = "slurm-%A_%a.out" if "_" in job.id else "slurm-%j.out"
    patterns = job.outputs or (_requested(sources, _OUTPUT) or usual, _requested(sources, _ERROR))
    appended = _requested(sources, ("--open-mode",)) == "append"
    streams = [
        OutputFile(PurePath(job.folder, _filled(name, job)), appended, True) for name in patterns if name
    ]
    found: dict[PurePath, OutputFile] = {}
    for file in (*streams, *(_named_logs(job, script) if script else ())):
        if (earlier := found.get(file.path)) and earlier.launches:
            if file.appended and not earlier.appended:
                found[file.path] = earlier._replace(launches=earlier.launches | file.launches)
            elif earlier.launches != file.launches:
                del found[file.path]  # it is that of the last line to write it
        found.setdefault(file.path, file)
    return [file for path, file in found.items() if not path.is_relative_to("/dev") or "shm" in path.parts]


def _requested(sources: Sequence[Sequence[str]], names: Sequence[str]) -> str | None:
    return next((value.strip("\"'") for words in sources if (value := option(words, *names))), None)


def _filled(pattern: str, job: AccountedJob) -> str:
    """See "filename pattern" in the manual of sbatch."""
    array, _, task = job.id.partition("_")
    node = re.sub(r"\[(\d+)[^]]*\]", r"\1", job.node_list).split(",")[0]
    values = {"j": job.number, "J": job.number, "A": array, "a": task or "4294967294", "n": "0", "t": "0"}
    values |= {"u": job.user, "x": job.name, "N": node, "s": "batch", "%": "%"}

    def value(match: re.Match[str]) -> str:
        text = values.get(match[2], match[0])
        return text.zfill(min(int(match[1] or 0), 10)) if text.isdecimal() else text

    return re.sub(r"%(\d{0,2})(.)", value, pattern)


def _named_logs(job: AccountedJob, script: Script) -> Iterator[OutputFile]:
    """Follows the script's plain assignments and `cd` lines. It runs nothing."""
    array, _, task = job.id.partition("_")
    variables = {str(at): word for at, word in enumerate(submission(job).arguments, 1)}
    variables |= {"SLURM_JOB_ID": job.number, "SLURM_JOBID": job.number, "SLURM_JOB_NAME": job.name}
    variables |= {"SLURM_ARRAY_JOB_ID": array, "SLURM_ARRAY_TASK_ID": task, "USER": job.user}
    variables |= {"SLURM_SUBMIT_DIR": job.folder, "PWD": job.folder}

    def expanded(word: str) -> str:
        text = _VARIABLE.sub(lambda match: variables.get(match[1] or match[2], match[0]), word)
        return re.sub("[\"']", "", text)[:LONGEST_VALUE]

    steps = Steps.readable(f"{script}\n")
    apps = {each.words[0].start: app for app in APPS for each in steps.launches_of(app)}
    folders = [(steps.subshells(0), PurePath(job.folder))]  # a cd ends with its subshell
    for command in steps.syntax.commands:
        for name, value in assigned(command):
            variables[name] = expanded(value)
        start, moves = command.words[0].start, command.words[0].text == "cd" and command.words[1:]
        if not (moves or start in apps):
            continue
        within = steps.subshells(start)
        folder = next(path for shells, path in reversed(folders) if within[: len(shells)] == shells)
        if moves:
            folders.append((within, folder / expanded(moves[0].text)))
            variables["PWD"] = variables["PWD"] if within else str(folders[-1][1])
            continue
        app, words = apps[start], " ".join(map(expanded, words_of(command))).split()
        tail = steps.pipeline(command)
        redirections = [(way, expanded(name)) for way, name in _REDIRECTION.findall(tail)]
        is_program = re.compile(spec(app).program).fullmatch
        at = next((at for at, word in enumerate(words) if is_program(program_name(word))), 0)
        srun = words[:at] if "srun" in map(program_name, words[:at]) else []
        off_screen = bool(option(srun, *_OUTPUT)) or _is_off_screen(app, words[at:], tail)
        for file in _written_by(app, srun, words[at:], redirections, job):
            yield file._replace(path=folder / file.path, launches=frozenset({start}), off_screen=off_screen)


def _is_off_screen(app: str, words: Sequence[str], tail: str) -> bool:
    if app_part(app, "own_log"):
        return False  # GROMACS reports on standard error, and its -o names a trajectory
    return any(option(words, name) for name in _SCREEN_OPTIONS) or bool(_REDIRECTS_OUTPUT(tail))


def _written_by(
    app: str,
    srun: Sequence[str],
    words: Sequence[str],
    redirections: Sequence[tuple[str, str]],
    job: AccountedJob,
) -> Iterator[OutputFile]:
    """Where one launch line sends its screen output, and then its logs."""
    for way, name in redirections:
        copy = way.startswith("tee")
        yield OutputFile(PurePath(name), way in (">>", "tee -a "), not copy and "$" not in name)
    names = filter(None, (option(srun, *stream) for stream in (_OUTPUT, _ERROR)))
    yield from (OutputFile(PurePath(_filled(name, job))) for name in names)
    if own_log := app_part(app, "own_log"):
        yield from (OutputFile(PurePath(name), appended=True) for name in own_log.log_names(words))
    else:
        named = [*filter(None, (option(words, name) for name in _LOG_OPTIONS))]
        logs = (
            *named,
            None if named else spec(app).default_log,
            *(option(words, name) for name in _SCREEN_OPTIONS),
        )
        yield from (OutputFile(PurePath(name), spec(app).appends_to_log) for name in logs if name)
