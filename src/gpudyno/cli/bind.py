"""gpudyno bind"""

import functools
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from gpudyno.api.save import format_of
from gpudyno.cli.shared.output import Output, with_output
from gpudyno.machine.atomic_write import write_whole
from gpudyno.model.binding import Layout, Target
from gpudyno.model.cpu_list import format_cpu_list, parse_cpu_list
from gpudyno.model.errors import GpudynoError
from gpudyno.model.report import Report
from gpudyno.model.text import one_line


def _rankfile_of_any_name(run: Callable[..., None]) -> Callable[..., None]:
    """With --for, a file whose extension names no format takes the text."""

    @functools.wraps(run)
    def choosing_text(**arguments: Any) -> None:
        if arguments["target"] and arguments["file"] and not arguments["form"]:
            arguments["form"] = "text"
            with suppress(GpudynoError):
                arguments["form"] = format_of(arguments["file"])
        run(**arguments)

    return choosing_text


@_rankfile_of_any_name
@with_output
def command(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE] [-- COMMAND...]",
            help="Plan for the node in FILE, as `topo` reads it, or run COMMAND as one rank of this node.",
        ),
    ] = None,
    ranks: Annotated[
        int | None, typer.Option("--ranks", "-n", min=1, help="Ranks on the node. By default one a GPU.")
    ] = None,
    threads: Annotated[
        int | None,
        typer.Option(
            "--threads", "-t", min=1, help="Threads a rank. By default all that fit beside its GPU."
        ),
    ] = None,
    target: Annotated[
        Target | None, typer.Option("--for", help="Print only this program's rankfile or flags.")
    ] = None,
    layout: Annotated[
        Layout, typer.Option(help="cross puts each rank far from its GPU, to compare.")
    ] = "near",
    gpus: Annotated[str | None, typer.Option(help="The GPUs to use, such as 0,2 or 4-7.")] = None,
    smt: Annotated[bool, typer.Option("--smt", help="Count hardware threads, not cores.")] = False,
    measured: Annotated[
        Path | None, typer.Option(help="A saved `bench numa`, whose bandwidths then decide what is near.")
    ] = None,
    hosts: Annotated[
        str | None, typer.Option(help="Repeat the placement on these hosts in a rankfile: n1,n2.")
    ] = None,
    rankfile: Annotated[
        str | None, typer.Option(help="Judge this Open MPI rankfile, and plan nothing.")
    ] = None,
    *,
    output: Output,
) -> None:
    """Give each rank its own cores, near its GPU and network card, inside the current CPU mask.

    Under any launcher, `gpudyno bind -- COMMAND` binds its own rank, shows it only its GPU, sets
    OMP_NUM_THREADS and runs the command.
    """
    # The parser drops the "--" that tells a command from a file.
    program = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    files = (words or [])[: -len(program) or None]
    chosen = None if gpus is None else [gpu for part in gpus.split(",") for gpu in parse_cpu_list(part)]
    plan: dict[str, Any] = {
        "ranks": ranks, "threads": threads, "layout": layout,
        "gpus": chosen, "smt": smt, "measured": measured,
    }  # fmt: skip
    if "--" in sys.argv:
        if not program or files or target or hosts or rankfile or output.file or output.form:
            raise GpudynoError(
                "`bind -- COMMAND` needs a command, and no FILE, --for, --hosts, --rankfile or -o"
            )
        from gpudyno.api.bind_rank import bind_this_rank

        _become(program, bind_this_rank(**plan), output.verbose)
    if len(files) > 1:
        raise GpudynoError("bind takes one FILE; put -- before a command")
    from gpudyno.api.bind import bind

    report = bind(*files, target=target, hosts=hosts.split(",") if hosts else (), rankfile=rankfile, **plan)
    _deliver(report, output)


def _deliver(report: Report, output: Output) -> None:
    assert report.binding
    if report.binding.text is None or output.form not in (None, "text"):
        output.deliver(report)
        return
    report = output.shareable(report)
    assert report.binding
    text = report.binding.text
    for warning in [*(f.summary for f in report.findings), *(item.reason for item in report.skipped)]:
        print(f"gpudyno: {one_line(warning)}", file=sys.stderr)
    if output.file:
        write_whole(output.file, f"{text}\n")
        output.confirm(report)
    else:
        print(text)


def _become(program: list[str], variables: dict[str, str], verbose: bool) -> NoReturn:
    if verbose:
        settings = " ".join(f"{name}={value}" for name, value in variables.items())
        print(f"gpudyno: CPUs {format_cpu_list(sorted(os.sched_getaffinity(0)))} {settings}", file=sys.stderr)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(program[0], program, os.environ | variables)
    except (OSError, ValueError) as error:
        raise GpudynoError(f"cannot start {program[0]!r}: {getattr(error, 'strerror', error)}") from None
