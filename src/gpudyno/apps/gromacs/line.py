"""An mdrun launch line: taken apart, edited and printed."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Self

from gpudyno.apps.gromacs import APP, knobs
from gpudyno.launch.command import Command
from gpudyno.launch.launchers import SRUN, as_count, find_launch, program_name
from gpudyno.launch.options import option
from gpudyno.model.details.gromacs import GromacsDetails
from gpudyno.model.finding import Fix
from gpudyno.model.run import Run

Options = Mapping[str, tuple[str, ...]]

_OPTION = re.compile(r"--?[A-Za-z][\w-]*")
_VARIABLE = ("$", '"$')
_GMX_SWITCHES = {"-quiet", "-noquiet", "-nobackup", "-backup", "-nocopyright", "-copyright"}
# These would contradict a new rank count.
_TIED_TO_RANKS = ("gputasks", "dd", "ntomp_pme", "nt")


@dataclass(frozen=True)
class GromacsLine(Command):
    """From 5.0 on the program is usually gmx, under whatever name the site gave it, and mdrun an argument."""

    PROGRAM = APP.program

    program: str = "gmx"
    arguments: tuple[str, ...] = ("mdrun",)

    @classmethod
    def parse(cls, line: str | Sequence[str]) -> Self | None:
        found = super().parse(_words(line) if isinstance(line, str) else line)
        if not found or any(
            not (_OPTION.fullmatch(w) or w.startswith(_VARIABLE)) for w in found.arguments[:1]
        ):
            return None
        before = found.launcher
        at = max((at for at, word in enumerate(before) if word not in _GMX_SWITCHES), default=-1)
        if (
            found.program != "mdrun"
            or at < 0
            or find_launch([before[at]])
            or re.fullmatch(r"-.*|\d+", before[at])
        ):
            return found
        return cls(before[at], (*before[at + 1 :], "mdrun", *found.arguments), before[:at], found.environment)

    @cached_property
    def _subcommand(self) -> tuple[str, ...]:
        is_mdrun = re.fullmatch(self.PROGRAM, program_name(self.program))
        return () if is_mdrun else self.arguments[: self.arguments.index("mdrun") + 1]

    @cached_property
    def options(self) -> Options:
        """By name, without the dash. A switch has no values. A script's variable that is no option's
        value holds more options, so it is listed like a switch, and survives edits to its neighbour."""
        options: dict[str, tuple[str, ...]] = {}
        name = ""
        for word in self.arguments[len(self._subcommand) :]:
            if _OPTION.fullmatch(word):
                options[name := word.lstrip("-")] = ()
            elif not name or (word.startswith(_VARIABLE) and options[name] and name != "multidir"):
                options[word] = ()
            else:
                options[name] += (word,)
        return options

    @property
    def uses_mpi_launcher(self) -> bool:
        return bool(find_launch(self.launcher))

    @property
    def ranks(self) -> int | None:
        """As the line asks, of the launcher or of thread-MPI."""
        return (super().ranks if self.uses_mpi_launcher else None) or self.count("ntmpi")

    @property
    def sets_ranks(self) -> bool:
        return True

    @property
    def input_name(self) -> str | None:
        name = self.value("s") or self.value("deffnm")
        return f"{program_name(name).removesuffix('.tpr')}.tpr" if name else None

    def value(self, name: str) -> str | None:
        return next(iter(self.options.get(name, ())), None)

    def count(self, name: str) -> int | None:
        return as_count(self.value(name))

    def with_options(self, options: Options) -> Self:
        variables = [name for name in options if name.startswith(_VARIABLE)]
        words = [word for name in options if name not in variables for word in (f"-{name}", *options[name])]
        return replace(self, arguments=(*self._subcommand, *words, *variables))

    def set(self, **values: str | int | bool | None) -> Self:
        """None removes an option. True and False give -name and -noname."""
        options = dict(self.options)
        for name, value in values.items():
            options.pop(f"no{name}", None)
            if value is None or value is False:
                options.pop(name, None)
            if isinstance(value, bool):
                options[name if value else f"no{name}"] = ()
            elif value is not None:
                options[name] = (str(value),)
        return self.with_options(options)

    def with_flag(self, name: str, value: str | None) -> Self:
        return self.set(**{name.lstrip("-"): True if value == "" else value})

    def with_ranks(self, ranks: int, *, thread_mpi: bool = False) -> Self:
        """A build with library MPI gets its ranks from the launcher: mpirun, if the line has none."""
        line = self if ranks == self.ranks else self.set(**dict.fromkeys(_TIED_TO_RANKS))
        line = line.set(npme=None) if ranks == 1 else line
        if thread_mpi:
            return line.set(ntmpi=ranks)
        launch = find_launch(self.launcher)
        launcher = launch.with_ranks(ranks) if launch else (*self.launcher, "mpirun", "-n", str(ranks))
        return replace(line, launcher=launcher)

    def with_threads(self, threads: int) -> Self:
        """Per rank. mdrun refuses an -ntomp that OMP_NUM_THREADS or -nt contradicts."""
        line = self.set(ntomp=threads, nt=None, ntomp_pme=None)
        if self.sets_threads:
            line = line.with_variable("OMP_NUM_THREADS", threads)
        asks = (launch := find_launch(self.launcher)) and option(launch.options, *SRUN.cpus)
        return line.with_srun_cpus(threads * (self.count("ntmpi") or 1)) if asks else line

    def with_share(self, share: float, ranks: int) -> Self:
        """Several PME ranks keep their share. One stays one, as PME on a GPU may allow no more."""
        line = self.set(dd=None, gputasks=None)
        if not (own := self.count("npme")):
            return line
        counts = range(1, min(ranks // 2, 1 if own == 1 else ranks) + 1)
        if accepted := [count for count in counts if knobs.accepts_pp_ranks(ranks - count)]:
            return line.set(npme=min(accepted, key=lambda count: abs(count - own * share)))
        line = line.set(npme=None, ntomp_pme=None)
        return line if ranks == 1 else line.set(pme=None, pmefft=None)

    def with_fix(self, fix: Fix, run: Run) -> Self:
        """Options from one fix may not suit the ranks from another."""
        line = super().with_fix(fix, run)
        return line._with_pme_rank(fix.ranks or run.ranks) if fix.ranks or "-pme" in fix.options else line

    def fix_for(self, run: Run, advised: Self) -> Fix:
        """The edits that turn this line into the advised one."""
        old, new = self.options, advised.options
        threads = (
            advised.count("ntomp")
            if new.get("ntomp") != old.get("ntomp") or advised.ranks != self.ranks
            else None
        )
        moved = (advised.ranks, advised.launcher) != (self.ranks, self.launcher)
        options: dict[str, str | None] = {f"-{name}": None for name in old if name not in new}
        options |= {
            f"-{name}": " ".join(values)
            for name, values in new.items()
            if values != old.get(name) and name not in ("ntmpi", "ntomp")
        }
        variables = {
            name: value
            for name, value in advised.environment.items()
            if value != self.environment.get(name) and not (threads and name == "OMP_NUM_THREADS")
        }
        return Fix(
            options=options,
            variables={**variables},
            ranks=advised.ranks // _details(run).simulations if moved and advised.ranks else None,
            threads=threads,
            needs_gpu=advised.value("nb") == "gpu" and _details(run).nonbonded != "gpu",
        )

    def tasks(self, run: Run, ranks: int, threads: int | None) -> tuple[int, int | None]:
        threads = threads or self.count("ntomp")
        if _details(run).thread_mpi is False:
            return ranks * _details(run).simulations, threads
        return 1, threads and ranks * threads

    def _with_layout(self, fix: Fix, run: Run) -> Self:
        line, details = self, _details(run)
        thread_mpi, ranks = details.thread_mpi is not False, fix.ranks or run.ranks or 1
        if not (fix.ranks or fix.threads):
            return line
        if thread_mpi and details.newest < (4, 6):  # every thread was a rank
            return line.set(nt=ranks)
        # On GPUs mdrun refuses -ntomp without -ntmpi.
        if thread_mpi or ranks != (run.ranks or 1) or "-ntmpi" in fix.options:
            line = line.with_ranks(ranks * details.simulations, thread_mpi=thread_mpi)
        line = line._with_pme_rank(ranks)
        if not fix.threads or (ranks, fix.threads) == (run.ranks or 1, run.threads):
            return line
        if "threads_from_environment" in details.lines:
            line = line.with_variable("OMP_NUM_THREADS", fix.threads)
        return line.with_threads(fix.threads)

    def _with_pme_rank(self, ranks: int | None) -> Self:
        """PME on a GPU with several ranks needs exactly one PME rank."""
        if ranks == 1:
            return self.set(npme=None)
        return self.set(npme=1) if ranks and self.value("pme") == "gpu" and not self.count("npme") else self


def line_of(run: Run) -> GromacsLine:
    """The user's line, with the launcher and the variables that the log implies."""
    details, ranks = _details(run), run.ranks or 1
    bare = GromacsLine("mdrun", ()) if details.newest < (5, 0) else GromacsLine()
    line = GromacsLine.parse(run.command or "") or bare
    if details.thread_mpi is False and not line.uses_mpi_launcher and ranks * details.simulations > 1:
        line = replace(line, launcher=("mpirun", "-n", str(ranks * details.simulations)))
    if details.graphs:
        line = line.with_environment(GMX_CUDA_GRAPH="1")
    direct = ranks > 1 and details.direct_communication
    if direct and not knobs.against_direct_communication(details, gpus=run.gpus or ranks):
        line = line.with_environment(**knobs.direct_communication(details))
    return line


def _details(run: Run) -> GromacsDetails:
    return run.details if isinstance(run.details, GromacsDetails) else GromacsDetails()


def _words(line: str) -> list[str]:
    """Up to a redirection or the next command. Backslashes stay, as logs from Windows have them in paths."""
    if not re.search(r"""['"<>|&;]""", line):  # shlex takes longer than the rest of reading a log
        return line.split()
    lexer = shlex.shlex(re.sub(r" \d>.*", "", line), posix=True, punctuation_chars="<>|&;")
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(takewhile(lambda word: not word or word.strip("<>|&;"), lexer))
    except ValueError:  # an apostrophe in a file name, which mdrun prints unquoted
        return line.split()
