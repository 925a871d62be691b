"""Tells a batch script from a command."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from gpudyno.launch.launchers import program_name
from gpudyno.launch.sbatch import Script, split_options
from gpudyno.launch.shell import SHELLS
from gpudyno.model.errors import GpudynoError
from gpudyno.model.units import MIB
from gpudyno.tuning.choice import known_line
from gpudyno.tuning.request import BatchScript, Request
from gpudyno.tuning.sandbox.files import small_text
from gpudyno.tuning.slurm import job_script

_OF_THE_SUBMISSION = ("--parsable", "--wait", "-W", "--test-only", "--hold", "-H")
_SUFFIXES = (".sh", ".slurm", ".sbatch")


def with_script(request: Request, line: int | None) -> Request:
    """The request with its script, if its command is a batch script or an sbatch of one."""
    folder, words = Path(request.folder), request.words
    submits = program_name(words[0]) == "sbatch"
    options, (name, *arguments) = _split(words[1:]) if submits else ([], words)
    text = small_text(folder / name)
    if text is None and (submits or name.endswith(_SUFFIXES)) and not _is_tuned_from_outside(request):
        _require_small(folder / name)
    if submits and text is None:
        raise GpudynoError(f"{name}: no such batch script")
    text = _unix_lines(text or "")
    if not submits and not _is_script(request, name, text):
        if line:
            raise GpudynoError("--line chooses among the launch lines of a batch script, and none was given")
        if len(words) == 1 and name.endswith(_SUFFIXES) and not (folder / name).exists():
            raise GpudynoError(f"{name}: no such batch script")
        return request
    data = text.encode("utf-8", "surrogateescape")
    script = BatchScript(name=name, data=data, options=tuple(options), arguments=tuple(arguments), line=line)
    start = folder / (script.header.value(("--chdir", "-D")) or ".")
    return replace(request, script=script, folder=str(start.resolve()))


def with_set_up(request: Request, path: Path) -> Request:
    """The request with the header and the set-up lines of the script that --sbatch names."""
    _require_small(path)
    script = Script.parse(_unix_lines(path.read_text("utf-8", "surrogateescape")))
    commands = list(job_script.commands(script, Path(request.folder)))
    first, *directives = job_script.header(script, None).lines
    shell = first if re.search(rf"[/ ]{SHELLS}\b", first) else job_script.LOGIN_SHELL
    lines = [shell, *directives, *(line for line, kept in commands if kept), ""]
    left_out = "; ".join(line for line, kept in commands if not kept)
    return replace(
        request,
        set_up=BatchScript(name=path.name, data="\n".join(lines).encode("utf-8", "surrogateescape")),
        notes=(f"Left out of {path.name}, as they could touch your files: {left_out}",) if left_out else (),
    )


def _unix_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")).rstrip("\n") + "\n"


def has_header(file: Path) -> bool:
    return bool(re.search(r"(?m)^\ufeff?#SBATCH\s", small_text(file) or ""))


def _require_small(script: Path) -> None:
    if script.is_file() and script.stat().st_size > MIB:
        raise GpudynoError(f"{script.name} is over 1 MiB, the most for a batch script")


def _is_tuned_from_outside(request: Request) -> bool:
    sized = re.search(r"\{(nodes|gpus|ranks|threads)\}", " ".join(request.words))
    return bool(request.vary or request.rate_pattern or request.time_pattern or sized)


def _is_script(request: Request, name: str, text: str) -> bool:
    """A script with placeholders, or one that wraps a command, is tuned from outside as any program is."""
    if _is_tuned_from_outside(request):
        return False
    if has_header(Path(request.folder, name)):
        return True
    alone = len(request.words) == 1 and request.goal != "throughput" and not known_line(request.words)
    return alone and bool(text.strip()) and (text.startswith("#!") or name.endswith(".sh"))


def _split(words: Sequence[str]) -> tuple[list[str], Sequence[str]]:
    """The options of sbatch, each as one directive, and the script with its arguments."""
    options, rest = split_options(words)
    if not rest:
        raise GpudynoError("give sbatch a script; for --wrap, give its command after -- instead")
    return [shlex.join(each) for each in options if each[0] not in _OF_THE_SUBMISSION], rest
