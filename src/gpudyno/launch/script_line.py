"""Applies a fix to one command of a script, whose options may lie in variables."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from gpudyno.launch.command import THREADS, Command, line_class
from gpudyno.launch.launchers import find_launch
from gpudyno.launch.script_steps import Steps, words_of
from gpudyno.launch.shell import Simple
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Fix
from gpudyno.model.run import Run


def parsed(words: Sequence[str], run: Run) -> Command | None:
    kind = line_class(run.app)
    return kind.parse(words) if kind else None


def fixed_line(
    steps: Steps, command: Simple, fix: Fix, run: Run, notes: list[str]
) -> tuple[Command, Command]:
    """The line before and after. It keeps its quotes, and each variable that the fix does not touch."""
    words, number = words_of(command), steps.line(command)
    fix = replace(fix, threads=None) if fix.threads == run.threads else fix

    def edited(words: Sequence[str]) -> tuple[Command, Command]:
        written = parsed(words, run)
        if not written or (fix.ranks and not written.sets_ranks):
            raise GpudynoError(f"line {number} has a launcher whose ranks gpudyno cannot set")
        return written, written.with_fix(fix, run)

    def hides_an_edit(word: str, held: Sequence[str]) -> bool:
        line = parsed(words, run)
        if not line or (fix.ranks and not line.sets_ranks):
            return word in (line.launcher if line else words)
        fixed_first = _filled(line.with_fix(fix, run).words, word, held)
        return Counter(fixed_first) != Counter(edited(_filled(words, word, held))[1].words)

    def is_in_the_way(word: str) -> bool:
        return (held := steps.expanded([word])) != [word] and hides_an_edit(word, held)

    hidden = GpudynoError(f"a variable on line {number} may hold options that must change")
    done: set[str] = set()
    while word := next(filter(is_in_the_way, words), None):
        if word in done or (held := steps.spelt_out(word)) is None:
            raise hidden
        done.add(word)
        words = _filled(words, word, held)
        notes.append("The launch line spells out a variable, as some of its options had to change.")
    written, line = edited(words)
    if unseen := [word for word in words if steps.is_set_elsewhere(word)]:
        in_launcher = not find_launch(written.launcher) and {*unseen} & {*written.launcher}
        # An argument after an option may be just its value.
        pairs = pairwise(("", *written.arguments))
        lists = [word for before, word in pairs if word in unseen and not _has_value(before, run)]
        logged = _logged_only(steps.expanded(words), run)
        if (in_launcher and line.launcher != written.launcher) or (
            lists and logged and hides_an_edit(lists[0], logged)
        ):
            raise hidden
    if fix.threads and THREADS in steps.text:
        line = line.with_variable(THREADS, fix.threads)
    return written, line


def _filled(words: Sequence[str], variable: str, held: Sequence[str]) -> list[str]:
    return [part for word in words for part in (held if word == variable else [word])]


def _logged_options(run: Run) -> list[list[str]]:
    return [each.split() for each in re.split(r" (?=-[A-Za-z])", run.command or "")[1:]]


def _has_value(flag: str, run: Run) -> bool:
    return any(each[0] == flag and each[1:] for each in _logged_options(run))


def _logged_only(words: Sequence[str], run: Run) -> list[str]:
    """The options of the log's command line that the script does not show, so a variable held them."""
    return [word for each in _logged_options(run) if each[0] not in words for word in each]


def with_line(text: str, command: Simple, written: Command, line: Command, fix: Fix, *, exports: bool) -> str:
    """An export reaches later commands too, so without `exports` a variable is set on the line itself."""
    changed = {
        name: value and shlex.quote(value)
        for name, value in {**fix.variables, **line.environment}.items()
        if value is None or value != written.environment.get(name)
    }
    words = line.words
    for name, value in changed.items():  # as in mpirun -x NAME=4, or in PE=$NAME
        uses = rf"(?<=\b{name}=)[^\s,\"']+" + ("" if exports else rf"|\${name}\b|\$\{{{name}\}}")
        words = [re.sub(uses, value, word) for word in words] if value else words
    above = {name: value for name, value in changed.items() if exports and name not in written.environment}
    inline = {name: value for name, value in {**written.environment, **changed}.items() if name not in above}
    unset = [word for name, value in inline.items() if value is None for word in ("-u", name)]
    starts = words[:1] if unset and words[0] == "exec" else []  # env cannot start a builtin
    words = [
        *(f"{name}={value}" for name, value in inline.items() if value is not None),
        *(*starts, *(["env", *unset] if unset else []), *words[len(starts) :]),
    ]
    old = command.words
    between = (text[a.end : b.start].replace("\\\n", " ").strip() for a, b in pairwise(old))
    if words != words_of(command):
        text = text[: old[0].start] + " ".join([*words, *filter(None, between)]) + text[old[-1].end :]
    start = text.rfind("\n", 0, old[0].start) + 1
    return _with_exports(text[:start], text[start:], above)


def _with_exports(before: str, rest: str, variables: Mapping[str, str | None]) -> str:
    indent = rest[: len(rest) - len(rest.lstrip())]
    for name, value in variables.items():
        setting = f"unset {name}" if value is None else f"export {name}={value}"
        last = max(re.finditer(rf"(?m)^.*\b{name}=.*", before), key=re.Match.start, default=None)
        if (
            last
            and re.fullmatch(rf"export {name}=[^\s;]*", last[0])
            and not Steps(before).blocks(last.start())
        ):
            before = before[: last.start()] + setting + before[last.end() :]
        else:
            before += f"{indent}{setting}\n"
    return before + rest
