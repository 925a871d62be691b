"""Has the script's own shell fill in its commands.

Only the commands that set up the environment run, confined as a trial is. Each of the others is replaced by
a call that records its words, folder and variables.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from pathlib import Path

from gpudyno.launch.command import Command
from gpudyno.launch.shell import SHELLS, Simple, Span, Syntax, line_number, syntax_of
from gpudyno.model.errors import GpudynoError
from gpudyno.runners.process import run_together
from gpudyno.tuning.request import BatchScript
from gpudyno.tuning.sandbox.confinement import Sandbox
from gpudyno.tuning.sandbox.redirection import Redirection
from gpudyno.tuning.slurm.job_script import only_tells, sets_up
from gpudyno.tuning.trials.result import head_and_tail

UNKNOWN = "gpudyno-unknown"  # stands for the output of a command that was not run

_TIMEOUT_S = 120.0
MOST_RECORDS = 300
_HARMLESS = (
    r"\[\[?|\(\(.*|test|:|true|false|cd|pushd|popd|local|declare|typeset|readonly|let|shift|read|wait"
    r"|break|continue|return|umask|shopt|\w+\+?=\(.*\)|getopts|mapfile|readarray|grep|which|type|ls"
)
_HARMLESS_WITH = r"command -v|printf -v|set (--|[-+]a)"  # this first argument
# Landlock does not stop these, so the files that a script sources are kept from them by name.
_UNCONFINED = "chmod chown chgrp setfacl touch rm kill pkill killall ssh rsync curl wget mail"
_ASSIGNMENT = r"[A-Za-z_]\w*(\[[^]]*\])?\+?="
_OF_THE_SHELL = ("_", "SHLVL", "PWD", "OLDPWD")
_WORD, _VARIABLES, _END = "gpudyno-word", "gpudyno-variables", "gpudyno-end"
_FAILED = "gpudyno_failed"  # exported, so that each record holds the commands that have failed by then
_RECORDER = f"""gpudyno_records=0
gpudyno_record() {{
  [ $((gpudyno_records += 1)) -le {MOST_RECORDS} ] || exit
  {{ printf '%s\\0' "$PWD" "$(ulimit -s)" "$(ulimit -l)" "$@" {_VARIABLES}; /usr/bin/env -0
    printf '%s\\0' {_END}; }} >> "$gpudyno_file"
}}
gpudyno_fail() {{ export {_FAILED}="${_FAILED} $1"; return "$2"; }}
""" + "".join(f"{name}() {{ :; }}\n" for name in _UNCONFINED.split())


@dataclass(frozen=True)
class Reached:
    """A command as the script would have started it."""

    line: int
    command: Simple
    values: tuple[tuple[str, ...], ...]  # what each written word became
    empty: tuple[str, ...]  # the variables in its words that had no value
    stdin: str | None
    folder: Path
    variables: dict[str, str | None]  # that the script has set or unset by then
    stack: str  # these two are limits, as ulimit prints them
    locked_memory: str
    failed: tuple[str, ...]  # the set-up commands that have ended with an error by then, as written

    @property
    def written(self) -> tuple[Span, ...]:
        return tuple(self.command.words)

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(word for value in self.values for word in value)


def evaluate(
    script: BatchScript, folder: Path, given: Mapping[str, str], writable: tuple[str, ...], *, sourcing: bool
) -> list[Reached]:
    """The commands that were not run, in order. `given` are variables to set first."""
    text = f"{script.text}exit\n"  # so that a last record tells what has failed
    syntax = syntax_of(text)
    shell = _shell(script)
    for last in (command.words[-1] for command in syntax.commands if command.words[-1].text.rstrip() == "\\"):
        where = f"line {line_number(text, last.start)} of {script.name}"
        raise GpudynoError(f"{where} has a space after its backslash, so the shell ends the command there")
    with tempfile.TemporaryDirectory(prefix="gpudyno-") as name:
        place = Redirection(folder, Path(name, "script"))
        place.work.mkdir(parents=True)
        records, file = place.root / "records", Path(name, "set-up.sh")
        records.touch()
        start = {**given, "gpudyno_file": str(records)}
        setting = "".join(f"{key}={shlex.quote(value)}; " for key, value in start.items())
        preamble = f"{_RECORDER}{setting}cd {shlex.quote(str(folder))}\n"
        file.write_text(preamble + _harmless(text, syntax, folder, sourcing), "utf-8", "surrogateescape")
        line = Command(shell[0], (*shell[1:], str(file), *script.arguments))
        with Sandbox(Path(name, "cache"), writable, required=False).task(line, place, {}) as task:
            # It starts in the real folder, so variables need not lead to a copy.
            changes = {k: v for k, v in task.environment.items() if v != str(place.work)}
            [outcome] = run_together([replace(task, environment=changes)], _TIMEOUT_S)
        said = head_and_tail(task.output)
        if outcome.status is None:
            raise GpudynoError(f"the set-up lines of {script.name} did not end within 2 minutes")
        if error := re.search(rf"{re.escape(str(file))}: (?:line )?\d+: ([Ss]yntax error.*)", said):
            raise GpudynoError(f"{script.name} is not a valid script: {error[1]}")
        before = {**os.environ, **changes, **given}
        stand_ins = (changes["PATH"] or "").partition(":")[0]
        return list(_reached(text, syntax, os.fsdecode(records.read_bytes()), before, stand_ins))


def sourced(script: BatchScript) -> list[str]:
    """The names of the files that the script reads as commands."""
    commands = (each.words for each in syntax_of(script.text).commands)
    return [words[1].text for words in commands if words[0].text in ("source", ".") and words[1:]]


def unreached(script: BatchScript, reached: Sequence[Reached]) -> Iterator[tuple[Simple, tuple[str, ...]]]:
    """The commands in branches that were not taken. A word has the value that it had elsewhere, if any."""
    syntax, starts = syntax_of(script.text), {each.written[0].start for each in reached}
    known = {
        word.text: value for each in reached for word, value in zip(each.written, each.values, strict=True)
    }
    for command in syntax.commands:
        if command.words[0].start not in starts and not _is_harmless(command, syntax):
            values = (known.get(word.text, (word.text.strip("\"'"),)) for word in command.words)
            yield command, tuple(chain(*values))


def _shell(script: BatchScript) -> list[str]:
    first = script.text.partition("\n")[0]
    words = first[2:].split() if first.startswith("#!") else []
    words = [word for word in words if Path(word).name != "env" and word != "-S"] or ["bash"]
    if not re.fullmatch(SHELLS, Path(words[0]).name):
        raise GpudynoError(f"{script.name} is a {Path(words[0]).name} script; give its launch line after --")
    return [words[0], *(["-l"] if any(re.fullmatch(r"--login|-\w*l\w*", word) for word in words[1:]) else [])]


def _harmless(text: str, syntax: Syntax, folder: Path, sourcing: bool) -> str:
    """The script with the same branches and loops, and nothing that could change a file."""
    edits = [word._replace(text=_told(word.text)) for word in syntax.heads]
    edits += [span._replace(text="0<&0" if span.text else "") for span in syntax.redirections]
    edits += [word._replace(text="") for word in syntax.timers]
    # One command at a time, or their records would mix.
    edits += [span._replace(text="& wait;" if span.text == "&" else ";") for span in syntax.concurrent]
    for number, command in enumerate(syntax.commands):
        first, *rest = command.words
        whole = command.text
        if first.text in ("source", ".") and not sourcing:
            new = ":"
        elif sets_up(whole, folder):
            new = f"{{ {whole} || gpudyno_fail {number} 1; }}"
        elif first.text in ("cd", "pushd") and only_tells(whole):  # the script may make that folder first
            new = f"{{ {whole} || gpudyno_fail {number} 0; }}"
        elif _is_harmless(command, syntax):
            new = " ".join(_told(word.text) for word in command.words)
        else:
            words = "".join(f" {_told(word.text)} {_WORD}" for word in command.words)
            filled = " ".join(f"${{{name}:+{name}}}" for name in _variables_in(command.text))
            stdin = _told(command.stdin.text) if command.stdin else ""
            new = f'gpudyno_record {number} "{filled}"{words} {stdin}'
        edits += [first._replace(text=new), *(word._replace(text="") for word in rest)]
    parts, at = [], 0
    for start, end, new in sorted(edits):
        parts += [text[at:start], new]
        at = end
    return "".join([*parts, text[at:]])


def _variables_in(text: str) -> list[str]:
    """Those without a default."""
    found = re.findall(r"\$(?:\{(\w+)\}|([A-Za-z_]\w*|[1-9]))", re.sub(r"\\.|'[^']*'", "", text))
    return list(dict.fromkeys(filter(re.compile(r"[A-Za-z_]\w*|\d+", re.ASCII).fullmatch, chain(*found))))


def _is_harmless(command: Simple, syntax: Syntax) -> bool:
    first = command.words[0].text
    assigns = all(re.match(_ASSIGNMENT, word.text) for word in command.words)
    reads = any(word.text == "read" for word in command.words[:2])  # after IFS=,
    return (
        assigns
        or (reads and first.startswith("IFS="))
        or first in ("export", *syntax.functions)
        or bool(re.fullmatch(_HARMLESS, first, re.DOTALL))
        or bool(re.fullmatch(_HARMLESS_WITH, " ".join(word.text for word in command.words[:2])))
    )


def _told(word: str) -> str:
    if only_tells(word):
        return word
    name = re.match(_ASSIGNMENT, word)
    return f"{name[0] if name else ''}{UNKNOWN}"


def _reached(
    text: str, syntax: Syntax, records: str, before: Mapping[str, str | None], stand_ins: str
) -> Iterator[Reached]:
    for record in records.split(f"\0{_END}\0")[:-1]:
        own, _, environment = record.partition(f"\0{_VARIABLES}\0")
        folder, stack, locked, number, filled, *fields = own.split("\0")
        command, rest = syntax.commands[int(number)], iter(fields)
        written = command.words
        values = tuple(tuple(takewhile(_WORD.__ne__, rest)) for _ in written)
        if values[0] == ("eval",) and not re.search(r"""[<>|;&$`'"\\]""", "".join(chain(*values))):
            values = tuple(tuple(" ".join(value).split()) for value in values)
        now = {name: value for name, _, value in (entry.partition("=") for entry in environment.split("\0"))}
        failed = dict.fromkeys(now.pop(_FAILED, "").split())
        changed = {name: value for name, value in now.items() if before.get(name) != value}
        if "PATH" in changed:
            changed["PATH"] = ":".join(each for each in changed["PATH"].split(":") if each != stand_ins)
        unset = [name for name in os.environ.keys() - now.keys() if before.get(name) and name.isidentifier()]
        variables = {**changed, **dict.fromkeys(unset)}
        yield Reached(
            line=line_number(text, written[0].start),
            command=command,
            values=values,
            empty=tuple(name for name in _variables_in(command.text) if name not in filled.split()),
            stdin=next(rest, None),
            folder=Path(folder),
            variables={name: value for name, value in variables.items() if name not in _OF_THE_SHELL},
            stack=stack,
            locked_memory=locked,
            failed=tuple(syntax.commands[int(each)].text for each in failed),
        )
