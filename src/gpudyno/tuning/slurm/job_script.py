"""A batch script for trials, with the header and the modules of the user's own."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gpudyno.launch.launchers import LAUNCHERS, SRUN
from gpudyno.launch.options import option, with_option
from gpudyno.launch.sbatch import GPUS, NODES, TASKS, Script
from gpudyno.model.app import APPS, spec
from gpudyno.model.errors import GpudynoError
from gpudyno.tuning.choice import known_line
from gpudyno.tuning.launcher import end_of_options, starter
from gpudyno.tuning.sandbox.files import small_text

LOGIN_SHELL = "#!/bin/bash -l"

_NOT_FOR_TRIALS = (
    *(("--array", "-a"), ("--dependency", "-d"), ("--output", "-o"), ("--error", "-e"), ("--chdir", "-D")),
    *(("--time", "-t"), ("--time-min",), ("--job-name", "-J"), ("--mail-type",), ("--signal",)),
)
_SETS_UP = (
    r"(module|ml|source|\.|export|unset|ulimit|uenv"
    r"|(spack|conda|mamba|micromamba) +(env|load|activate))(\s.*)?"
    r"""|eval +"?SHELL_HOOK"?|[A-Za-z_]\w*=("[^"]*"|'[^']*'|\S)*"""
)
# What may run inside $(...). Anything else could be the job itself, or an sbatch that resubmits it.
_ONLY_TELLS = (
    r"((if|then|elif|else|!) +)*(\S*/)?(\[\[?|test|true|false|fi"
    r"|pwd|hostname|nproc|date|dirname|basename|which|realpath|readlink|expr|id|whoami|uname|cut|tr"
    r"|echo|head|tail|wc|grep|cat|seq|ls|printf|bc|sed(?!.*\s--?i) (-n|\S+q;d\S)|scontrol show"
    r"|spack (location|load|env)|cd|awk(?!.*(system|\s-[if]))|nvidia-smi (-L|--list-gpus|--query-gpu\S+)"
    r"|command -v|(conda|mamba|micromamba) (info|shell\S*))(\s.*)?"
)
_SEPARATOR = r"""(?<!>)[;&|]+(?!d["']|q;?\}|\}["'])"""  # but not that in sed's "3q;d" or "3{p;q}"
_DISCARDS = r"\s*(\d?|&)>\s*(/dev/null|&\d)"
_SUBSTITUTION = r"\$\(\((?:[^()`]|(?<!\$)\([^()`]*\))*\)\)|\$\(([^()]*)\)|`([^`]*)`"
_PROGRAMS = "|".join(["sbatch", *(each.pattern for each in LAUNCHERS), *(spec(app).program for app in APPS)])
_ONLY_NAMES_ONE = r"[ \t]*(module|ml|spack|conda|echo|complete) [^;&|`(\n]*$"
_RUNS_A_JOB = rf"(?m)^(?!{_ONLY_NAMES_ONE})[^#\n]*(?<![\w.-])({_PROGRAMS}) +[^\s#\];&|]"


def header(script: Script, nodes: int | None) -> Script:
    """The first line and the directives. With `nodes`, totals grow or shrink to that many."""
    directives = [script.lines[at] for at in script.directives()]
    if not directives:
        raise GpudynoError("the batch script has no #SBATCH line before its commands")
    if any(re.search(r"\b(hetjob|packjob)\b", line) for line in directives):
        raise GpudynoError("a heterogeneous job cannot hold trials; give a script with one component")
    first = script.lines[0] if script.lines[0].startswith("#!") else LOGIN_SHELL
    kept = Script((first, *directives))
    for names in _NOT_FOR_TRIALS:
        kept = kept.with_request(names, None)
    if nodes is None:
        return kept
    own = script.nodes or 1
    kept = kept.with_nodes(nodes)
    for names in (TASKS, GPUS):
        if total := script.value(names):
            kept = kept.with_request(names, _scaled(total, nodes, own))
    return kept


def commands(script: Script, folder: Path) -> Iterator[tuple[str, bool]]:
    """Each command, and whether it only sets up the environment. Any other could touch the user's files."""
    for line in re.sub(r"\\\n", " ", str(script)).split("\n"):
        if not _is_comment(line):
            yield line.strip(), sets_up(line, folder)


def on_nodes(words: tuple[str, ...], nodes: int, own: int, tasks: int | None = None) -> tuple[str, ...]:
    """The user's command for `own` nodes, made to suit `nodes`. `tasks` are those of the user's header."""
    known = known_line(words)
    program = len(words) - len(known[1].arguments) - 1 if known else len(words)
    if nodes == own or not (found := starter(words[:program])):
        return words
    end = len(found.options) if known else end_of_options(found.options)
    options = found.options[:end]
    for names in (found.launcher.ranks, *((NODES, GPUS) if found.launcher is SRUN else ())):
        if total := option(options, *names):
            options = with_option(options, names, _scaled(total, nodes, own))
    ranks = found._replace(options=options).ranks or int(_scaled(str(tasks or own), nodes, own))
    rest = known[1].with_share(nodes / own, ranks).words[len(known[1].launcher) :] if known else ()
    return (*found.head, *options, *found.options[end:], *found.rest, *rest)


def _scaled(total: str, nodes: int, own: int) -> str:
    """Only the count changes, as in a100:8."""
    return re.sub(r"(?<![^:,])[0-9]{1,9}(?![^,])", lambda n: str(max(int(n[0]) * nodes // own, nodes)), total)


def sets_up(line: str, folder: Path) -> bool:
    bare = re.sub(rf"\s#.*|{_DISCARDS}", "", line)
    if ">" in bare or not only_tells(bare):
        return False
    bare = _without_substitutions(bare)[0]
    parts = [part.strip() for part in re.split(r"[;&|]+", bare.strip().removesuffix(";"))]
    sourced = (
        match[1] for part in parts if (match := re.match(r"""(?:source|\.)\s+["']?([^\s"']+)""", part))
    )
    texts = (small_text(folder / os.path.expandvars(name.replace("~/", "$HOME/"))) or "" for name in sourced)
    return all(re.fullmatch(_SETS_UP, part) for part in parts) and not any(
        re.search(_RUNS_A_JOB, text) for text in texts
    )


def only_tells(text: str) -> bool:
    """Whether every command that is substituted in the text is one that changes nothing."""
    bare, commands = _without_substitutions(text)
    parts = (re.sub(_DISCARDS, "", part).strip() for each in commands for part in re.split(_SEPARATOR, each))
    return not re.search(r"[$<>]\(", bare) and all(
        re.fullmatch(_ONLY_TELLS, p) and ">" not in p for p in parts
    )


def _without_substitutions(text: str) -> tuple[str, list[str]]:
    commands: list[str] = []
    while found := re.search(_SUBSTITUTION, text):
        commands += filter(None, found.groups())
        text = text.replace(found[0], "SHELL_HOOK" if re.search("conda|mamba|spack", found[0]) else "text")
    return text, commands


def _is_comment(line: str) -> bool:
    return not line.strip() or line.lstrip().startswith("#")
