"""The output options that every reporting command shares."""

import functools
import inspect
import io
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TextIO, get_args

import typer

from gpudyno.api.arguments import expanded
from gpudyno.api.draw import Format, draw, draw_in_parts
from gpudyno.api.save import format_of
from gpudyno.machine.atomic_write import is_stream, write_whole
from gpudyno.model.errors import GpudynoError
from gpudyno.model.report import Report
from gpudyno.model.text import one_line
from gpudyno.readers.saved_report import command_of

_PANEL = "Output"
_last_seen: dict[Path, tuple[int, int] | None] = {}  # each file as we found or left it


@dataclass(frozen=True)
class Output:
    form: Annotated[
        Format | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help=f"One of {', '.join(get_args(Format))}.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    file: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="Write to a file, in the format of its extension.", rich_help_panel=_PANEL
        ),
    ] = None
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show every row and finding.", rich_help_panel=_PANEL)
    ] = False
    anonymize: Annotated[
        bool,
        typer.Option("--anonymize", help="Remove host names, user names and paths.", rich_help_panel=_PANEL),
    ] = False

    def __post_init__(self) -> None:
        """Refuse a file that cannot be written before any time is spent measuring."""
        if self.file == Path("-"):
            object.__setattr__(self, "file", None)
        if self.file is None:
            return
        from gpudyno.api.overwrite import require_writable

        object.__setattr__(self, "file", Path(expanded(self.file)))  # a shell leaves --output=~/x as it is
        require_writable(self.file)
        if self.form is None:
            format_of(self.file)
        _last_seen[self.file] = _state(self.file)

    @property
    def replaces(self) -> Path | None:
        """The file, unless it is a stream, a device or a pipe."""
        return self.file if self.file and not is_stream(self.file) else None

    @property
    def chosen_form(self) -> Format:
        return self.form or (format_of(self.file) if self.file else "text")

    def shareable(self, report: Report) -> Report:
        """The report, anonymised if that was asked for."""
        if not self.anonymize:
            return report
        from gpudyno.api.anonymize import anonymize

        return anonymize(report)

    def spare(self, words: Sequence[str], command: str | None = None) -> None:
        """Refuse to replace what these name. `with_output` has done so for the command's own arguments."""
        if file := self.replaces:
            from gpudyno.api.overwrite import require_replaceable

            require_replaceable(file, command or command_of(file) or "", words)

    def keep(self, report: Report) -> None:
        """Write to the file, and show nothing if that fails. For a report that is not yet the last."""
        assert self.file
        if (
            self.replaces
            and _state(self.file) not in (None, _last_seen[self.file])
            and not command_of(self.file)
        ):
            raise GpudynoError(f"{self.file} was written by another program meanwhile, and is left as it is")
        form = self.chosen_form
        verbose = self.verbose or form != "markdown"
        write_whole(self.file, draw_in_parts(self.shareable(report), form, verbose=verbose))
        _last_seen[self.file] = _state(self.file)

    def deliver(self, report: Report, stream: TextIO | None = None) -> None:
        """Write to the file if there is one, or else to `stream`, by default standard output."""
        if not self.file:
            self._show(self.shareable(report), self.chosen_form, stream)
            return
        try:
            self.keep(report)
        except (OSError, GpudynoError) as error:
            self._show(report := self.shareable(report), "text", stream)
            cause = f"cannot write {self.file}: {error.strerror}" if isinstance(error, OSError) else error
            raise GpudynoError(f"{cause}{_rescued(report)}") from None
        self.confirm(report)

    def confirm(self, report: Report) -> None:
        """Tell a person at a terminal what was written. Scripts stay silent."""
        if self.replaces and sys.stderr and sys.stderr.isatty():
            # One of several verdicts would mislead, and a help text has none.
            verdict = "" if report.topics or "\n" in (said := report.verdict) else said
            with suppress(OSError):
                print(one_line(f"Wrote {self.file}. {verdict}"), file=sys.stderr)

    def _show(self, report: Report, form: Format, stream: TextIO | None) -> None:
        stream = stream or sys.stdout
        if isinstance(stream, io.TextIOWrapper):  # text suits the terminal; the other formats are files
            stream.reconfigure(encoding=None if form == "text" else "utf-8", errors="replace")
        width = shutil.get_terminal_size((100, 24)).columns
        colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        drawn = draw_in_parts(
            report,
            form,
            verbose=self.verbose,
            width=width,
            colour=colour,
            encoding=stream.encoding or "utf-8",
            breaks_commands=stream.isatty(),
        )
        try:
            stream.writelines(drawn)
            stream.flush()
        except BrokenPipeError:  # as after `| head`. The status must still tell of the result
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _state(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.is_file() else None


def _rescued(report: Report) -> str:
    import tempfile

    with (
        suppress(OSError),
        tempfile.NamedTemporaryFile(prefix="gpudyno-", suffix=".json", delete=False) as file,
    ):
        file.write(draw(report, "json").encode())
        file.flush()
        return f"; the result is in {file.name}"
    return ""


def _words(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str | Path):
            yield str(value)
        elif isinstance(value, list | tuple):
            yield from _words(value)


def with_output(command: Callable[..., None]) -> Callable[..., None]:
    """Offer Output's fields as options, and hand them to the command as its `output`.

    -o is refused if it would replace anything that the command's other arguments name.
    """
    options = [p.replace(kind=p.KEYWORD_ONLY) for p in inspect.signature(Output).parameters.values()]
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "output"]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        output = Output(**{option.name: arguments.pop(option.name) for option in options})
        output.spare(list(_words(arguments.values())), command.__module__.rpartition(".")[2])
        command(**arguments, output=output)

    run.__signature__ = inspect.Signature([*own, *options])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *options)}
    return run
