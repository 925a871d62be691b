"""Puts a setting's launch line into the user's batch script, and makes the header ask for what it needs."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path

from msgspec import structs

from gpudyno.launch import sbatch
from gpudyno.launch.command import THREADS, Command
from gpudyno.launch.sbatch import Script
from gpudyno.model.errors import GpudynoError
from gpudyno.model.text import printable
from gpudyno.model.tuning import Corrected
from gpudyno.tuning.application import Application
from gpudyno.tuning.launcher import cpus_a_core, laid_out, under_srun
from gpudyno.tuning.script.evaluation import Reached
from gpudyno.tuning.script.launch_line import SHELL_PREFIX, Found, commands_of, job_variables
from gpudyno.tuning.search.setting import Setting

_TESTS_A_FILE = r"(\[|\btest) +(! +)?-[efs] "  # as a script does to add the options of a restart
_OF_ONE_JOB = r"_(JOB_?ID|ARRAY_TASK_ID)$"
_STAND_IN = "gpudyno-value-{}"  # for text that only the script's shell can fill in
_OF_THE_OLD_LAYOUT = (
    *(sbatch.CPUS_A_GPU, sbatch.GPUS_A_TASK, sbatch.GPUS, sbatch.GPUS_A_NODE, ("--tres-per-task",)),
    *(
        ("--ntasks-per-gpu",),
        ("--ntasks-per-socket",),
        ("--gpus-per-socket",),
        ("--gpu-bind",),
        ("--tres-bind",),
    ),
)


class UncorrectableError(GpudynoError):
    """A changed script would do another job than the user's does."""

    def __init__(self, why: str, sizes: str = "") -> None:
        super().__init__(
            f"No corrected script was written{sizes}, as {why}. Put the new options into your script by hand."
        )


def _must_change(word: str, line: int) -> UncorrectableError:
    return UncorrectableError(
        f"{word} on line {line} must change, and it may differ from one run to the next"
    )


def corrected(found: Found, app: Application, setting: Setting, name: str, folder: Path) -> Corrected:
    """Saves the script in `folder`. `name` is what the report calls the setting."""
    script, launch, line = found.script, found.launch, app.line(setting)
    remarks, needs = list(_remarks(found, app, setting)), None
    if not found.alone:
        _require_room(found, app, setting)
    resized = (setting.layout, setting.gpus) != (app.own.layout, app.own.gpus)
    if (resized or found.request.sweep) and script.has_header:
        if found.alone:
            needs = _needs(app, setting, script.header)
        else:
            remarks.append("The header is unchanged, as the script's other launches may need all of it.")
    if needs and under_srun(line):  # its options may ask for more than the new header
        line = laid_out(line, app.resources(setting), app.hardware)
    smt = cpus_a_core(app.hardware, " ".join(script.header.lines[at] for at in script.header.directives()))
    own, then = job_variables(script), launch
    if needs:  # a word that counts on the header may now mean something else
        ids = {name: value for name, value in own.items() if re.search(_OF_ONE_JOB, name)}
        then = _again(found, _with_needs(script.header, needs, smt).variables(script.name) | ids)
        if script.header.value(("--mem-per-cpu",)) and needs.cores < app.own.cores:
            remarks.append(
                "With fewer CPUs, --mem-per-cpu gives the job less memory. Check that it is enough."
            )
    other_job = {name: f"{value}1" if re.search(_OF_ONE_JOB, name) else value for name, value in own.items()}
    variants = [*found.turns, _again(found, other_job, other_arguments=True)]
    if (threads := launch.variables.get(THREADS)) != then.variables.get(THREADS, threads):
        line = line if line.sets_threads else line.with_environment(**{THREADS: threads})
    line, texts = _for_any_job(line, found, app)
    words, spelt_out = _written(line, found, then, variants)
    for stand_in, text in texts.items():
        words = [word.replace(stand_in, text) for word in words]
    if spelt_out and re.search(_TESTS_A_FILE, script.text[: launch.written[-1].end]):
        raise _must_change(spelt_out[0], launch.line)
    remarks += [f"{word} is written out here, so changing it above has no effect." for word in spelt_out]
    text = _with_line(script.text, launch, words, remarks)
    edited = Script.parse(text).with_options(script.options)
    text = f"{_with_needs(edited, needs, smt) if needs else edited}\n"
    size = re.sub(r"\W+", "-", name) + "-" if found.request.sweep else ""
    (file := folder / f"tuned-{size}{Path(script.name).name}").touch(0o700)
    file.write_text(text, "utf-8", "surrogateescape")
    return Corrected(setting=name, file=str(file), text=printable(text).rstrip("\n"))


def _remarks(found: Found, app: Application, setting: Setting) -> Iterator[str]:
    script, launch = found.script, found.launch
    values = zip(launch.written, launch.values, strict=True)
    written = next((word.text for word, value in values if value == (app.system,)), app.system)
    # Each task of an array may have an input of its own.
    yield from (each.replace(f"In {app.system},", f"In {written},") for each in app.remarks(setting))
    yield from found.unreached
    if found.side_by_side:
        yield "Trials ran one copy alone, but this script may run several at once."
    if any(turn.words != launch.words for turn in found.turns):
        yield "This line was tuned for the first time that it runs. Check that it suits the others."
    if re.search(rf"(?m)^[^#\n]*\bsbatch .*(?<![\w.-]){re.escape(Path(script.name).name)}\b", script.text):
        yield f"This script submits {script.name} again, so copy it over that file first."


def _require_room(found: Found, app: Application, setting: Setting) -> None:
    """The setting must fit beside the script's other launches, under the header as it is."""
    own, header = app.own, found.script.header
    sizes = " for some sizes" if found.request.sweep else ""
    if found.side_by_side and (setting.cores > own.cores or setting.gpus > own.gpus):
        raise UncorrectableError(
            "the script runs several copies at once, and each would need more cores or GPUs", sizes
        )
    if not found.script.has_header:
        return
    asked, gpus = header.job("", ""), setting.gpus * setting.nodes
    lacks = (
        setting.cores > (asked.tasks or setting.nodes) * (asked.cpus_per_task or 1),
        gpus > (asked.gpus or 0),
    )
    moves = setting.nodes != (asked.nodes or 1)
    if not found.request.sweep:  # what the user's own line takes is known to fit
        lacks = lacks[0] and setting.cores > own.cores, lacks[1] and gpus > own.gpus * own.nodes
        moves = setting.nodes > max(asked.nodes or 1, own.nodes)
    # A trial that ran in a job with this header has shown that it fits.
    if moves or (any(lacks) and not (found.script.submitted or asked.exclusive)):
        raise UncorrectableError("the script's other launches may not run under another header", sizes)


def _for_any_job(line: Command, found: Found, app: Application) -> tuple[Command, dict[str, str]]:
    """The line with stand-ins where the tuner added a value of the trials' job, and the text for each."""
    texts, variable = {}, app.hardware.variable
    if app.stdin_option and (stdin := found.launch.command.stdin):
        texts[stand_in := _STAND_IN.format("stdin")] = stdin.text
        line = line.with_flag(app.stdin_option, stand_in)
    cards = line.environment.get(variable) if variable not in app.line(app.own).environment else None
    if cards and found.script.has_header:  # Slurm may give the next job other cards
        first = f"cut -d, -f1-{len(cards.split(','))}"
        texts[stand_in := _STAND_IN.format("gpus")] = f'$(echo "${{{variable}:-{cards}}}" | {first})'
        line = line.with_variable(variable, stand_in)
    return line, texts


def _needs(app: Application, setting: Setting, header: Script) -> Setting:
    """GPUs that trials could not see are not taken away."""
    needs, asked = app.resources(setting), header.job("", "")
    return needs if app.hardware.gpus else replace(needs, gpus=-(-(asked.gpus or 0) // (asked.nodes or 1)))


def _again(found: Found, variables: Mapping[str, str], *, other_arguments: bool = False) -> Reached:
    """The launch line with these variables, or as it was if the script then takes another branch."""
    arguments = tuple(each + "1" * other_arguments for each in found.script.arguments)
    request = structs.replace(found.request, script=structs.replace(found.script, arguments=arguments))
    again = commands_of(request, variables)
    return next((each for each in again if each.written == found.launch.written), found.launch)


def _written(
    line: Command, found: Found, then: Reached, variants: Sequence[Reached]
) -> tuple[list[str], list[str]]:
    """The line's words, as the user wrote them wherever they are unchanged, and the lists that are spelt out.

    `then` is the line under the new header, and `variants` are the line in other turns and other jobs.
    """
    launch, source = found.launch, found.script.text
    prefix = [word for word in launch.words[:1] if word in SHELL_PREFIX]
    new = [*prefix, *(["env"] if (prefix or launch.command.timed) and line.environment else [])]
    assigned = range(len(new), len(new) + len(line.environment))
    new += [*(f"{name}={value}" for name, value in line.environment.items()), *line.words]
    blocks = SequenceMatcher(None, launch.words, new, autojunk=False).get_matching_blocks()
    moved = {old + step: at + step for old, at, size in blocks for step in range(size)}
    added = [word for at, word in enumerate(new) if at not in moved.values()]
    texts = [shlex.quote(word) for word in new]
    for at in assigned:
        name, _, text = new[at].partition("=")
        texts[at] = f"{name}={shlex.quote(text)}"
    start, empty, spelt_out = 0, [], []
    for index, (written, value) in enumerate(zip(launch.written, launch.values, strict=True)):
        others = {each.values[index] for each in variants} - {value}  # as $RANDOM or a task's number has
        places = [moved.get(at, -2) for at in range(start, start + len(value))]
        start += len(value)
        if not value:  # such as $RESTART, which another submission may fill
            empty.append((moved.get(start - 1, len(new) - 1) if start else -1, written.text))
        elif (others or value == then.values[index]) and places == list(
            range(max(places[0], 0), places[0] + len(value))
        ):
            gap = source[launch.written[index - 1].end : written.start] if index else ""
            new_line = re.search(r"\\\n[ \t]*\Z", gap)
            as_written = f"{new_line[0]}{written.text}" if new_line else written.text
            texts[places[0] : places[-1] + 1] = [as_written, *[""] * (len(value) - 1)]
        elif others and (value[1:] or value[0] in added or found.side_by_side):
            raise _must_change(written.text, launch.line)
        elif value[1:]:
            spelt_out.append(written.text)
    for after, text in empty:
        at = max(after, (assigned.stop if assigned else len(prefix)) - 1)
        texts[max(at, 0)] = f"{texts[at]} {text}" if at >= 0 else f"{text} {texts[0]}"
    return list(filter(None, texts)), spelt_out


def _with_line(text: str, launch: Reached, words: Sequence[str], remarks: Sequence[str]) -> str:
    """What stood between the old words, such as a redirection, follows the new ones."""
    old = launch.written
    between = (text[a.end : b.start].replace("\\\n", " ").strip() for a, b in pairwise(old))
    before = text[: old[0].start]
    top = re.search(r"(?:^|(?<=\n))(?:.*\\\n)*.*\Z", before)
    assert top
    indent = top[0][: len(top[0]) - len(top[0].lstrip())]
    comments = "".join(f"{indent}# {remark}\n" for remark in remarks)
    line = " ".join([*words, *filter(None, between)])
    return f"{before[: top.start()]}{comments}{top[0]}{line}{text[old[-1].end :]}"


def _with_needs(script: Script, needs: Setting, smt: int) -> Script:
    model = script.gpu_model()
    for names in _OF_THE_OLD_LAYOUT:
        script = script.with_request(names, None)
    script = script.with_nodes(needs.nodes).with_request(sbatch.TASKS, needs.ranks)
    if needs.nodes > 1 or script.request(sbatch.TASKS_A_NODE):  # other lines may count on its variable
        script = script.with_request(sbatch.TASKS_A_NODE, needs.ranks_per_node)
    script = script.with_request(sbatch.CPUS_A_TASK, needs.threads * smt)
    return script.with_gpus(needs.gpus, model)
