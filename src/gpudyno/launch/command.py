"""A launch line in its parts: variables, launcher, program and arguments."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from gpudyno.launch.launchers import SRUN, find_launch, program_name
from gpudyno.launch.options import with_option
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Fix
from gpudyno.model.modules import app_class
from gpudyno.model.run import Run

THREADS = "OMP_NUM_THREADS"
# As in `-x NAME=4`, `--export=ALL,NAME=4`, `env NAME=4` and `-genv NAME 4`, with any quotes of a script.
_PASSED = (
    r"""((?<![^\0,="']){0}=|-g?env\0{0}\0)"""
    r"""("[^"\0]*"|'[^'\0]*'|[^\0,"']*(,\d+|,(GPU|MIG)-[\w-]+)*)"""
)
_REMOVED = r",\x01|\x01,|(\0(-x|--env|--export))?[\0=]\x01(?!,)"  # with its comma, or its option


@dataclass(frozen=True)
class Command:
    """Each application's subclass says what its program is called."""

    PROGRAM: ClassVar[str]

    program: str
    arguments: tuple[str, ...] = ()
    launcher: tuple[str, ...] = ()  # all that comes before the program
    environment: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, line: str | Sequence[str]) -> Self | None:
        """None if the line does not start this application."""
        try:
            words = shlex.split(line) if isinstance(line, str) else list(line)
        except ValueError:
            return None
        environment = {}
        while words and (words[0] == "env" or re.match(r"[A-Za-z_]\w*=", words[0])):
            name, assigns, value = words.pop(0).partition("=")
            if assigns:
                environment[name] = value
        for at, word in enumerate(words):
            if re.fullmatch(cls.PROGRAM, program_name(word)):
                return cls(word, tuple(words[at + 1 :]), tuple(words[:at]), environment)
        return None

    @property
    def words(self) -> list[str]:
        """What to execute, with `environment` set."""
        return [*self.launcher, self.program, *self.arguments]

    def __str__(self) -> str:
        """Safe to paste into a shell."""
        return self.under()

    def under(self, *wrapper: str) -> str:
        """The line as the argument of another command."""
        variables = [f"{name}={shlex.quote(value)}" for name, value in self.environment.items()]
        return " ".join([*variables, shlex.join([*wrapper, *self.words])])

    @property
    def input_name(self) -> str | None:
        """As `Run.input_name` has it, where the line is enough to tell."""
        return None

    @property
    def ranks(self) -> int | None:
        """None where the launcher is left to decide."""
        launch = find_launch(self.launcher)
        return launch.ranks if launch else None if self.launcher else 1

    @property
    def sets_ranks(self) -> bool:
        """Whether with_ranks knows this launcher."""
        return not self.launcher or bool(find_launch(self.launcher))

    def with_ranks(self, ranks: int) -> Self:
        if launch := find_launch(self.launcher):
            return replace(self, launcher=launch.with_ranks(ranks))
        if not self.launcher:
            return replace(self, launcher=("mpirun", "-np", str(ranks))) if ranks > 1 else self
        raise GpudynoError(f"cannot set the number of ranks through {self.launcher[0]}; use mpirun or srun")

    def with_threads(self, threads: int) -> Self:
        """Of each rank."""
        return self.with_variable(THREADS, threads)

    @property
    def sets_threads(self) -> bool:
        """Whether the line gives OMP_NUM_THREADS a value, before its launcher or through it."""
        return THREADS in self.environment or bool(
            re.search(_PASSED.format(THREADS), "\0".join(self.launcher))
        )

    def with_share(self, share: float, ranks: int) -> Self:
        """For `share` times the nodes that the program's options were written for, with `ranks` in all."""
        return self

    def with_srun_cpus(self, cpus: int) -> Self:
        """Some releases of srun do not inherit --cpus-per-task from sbatch."""
        if (launch := find_launch(self.launcher)) and launch.launcher is SRUN:
            return replace(self, launcher=launch.with_count(SRUN.cpus, cpus))
        return self

    def with_variable(self, name: str, value: object) -> Self:
        """A value that the launcher passes on outranks any other, so it is changed there. None removes it."""
        text = None if value is None else str(value)
        words, passed = re.subn(
            _PASSED.format(re.escape(name)),
            lambda old: "\x01" if text is None else f"{old[1]}{text}",
            "\0".join(self.launcher),
        )
        line = replace(self, launcher=tuple(re.sub(_REMOVED, "", words).split("\0"))) if passed else self
        return line if passed and name not in self.environment else line.with_environment(**{name: text})

    def with_environment(self, **values: str | None) -> Self:
        """None removes a variable."""
        merged = {**self.environment, **values}
        return replace(self, environment={name: value for name, value in merged.items() if value is not None})

    def with_flag(self, name: str, value: str | None) -> Self:
        """One of `Fix.options`."""
        if value == "":
            return self if name in self.arguments else replace(self, arguments=(name, *self.arguments))
        return replace(self, arguments=with_option(self.arguments, [name], value, first=True))

    def with_fix(self, fix: Fix, run: Run) -> Self:
        """This line, which started `run`, with the fix applied."""
        line = self._with_layout(fix, run)
        for name, value in fix.options.items():
            line = line.with_flag(name, value)
        return line.with_environment(**fix.variables)

    def may_not_start(self, fix: Fix) -> bool:
        """Whether the fix needs something that the log does not show the system to have."""
        return False

    def tasks(self, run: Run, ranks: int, threads: int | None) -> tuple[int, int | None]:
        """The Slurm tasks, and the CPUs of each, that so many ranks and threads need."""
        return ranks, threads

    def _with_layout(self, fix: Fix, run: Run) -> Self:
        line = self.with_ranks(fix.ranks) if fix.ranks else self
        return line.with_threads(fix.threads) if fix.threads else line


def line_class(app: str) -> type[Command] | None:
    kind: type[Command] | None = app_class(app, "line", Command)
    return kind
