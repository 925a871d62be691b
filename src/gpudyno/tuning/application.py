"""What the tuner needs to know of an application."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from gpudyno.launch.command import Command
from gpudyno.model.finding import Fix
from gpudyno.model.run import Run
from gpudyno.model.units import counted
from gpudyno.readers.recognition import read_source
from gpudyno.tuning.hardware import Hardware
from gpudyno.tuning.sandbox.confinement import Sandbox
from gpudyno.tuning.sandbox.files import Files
from gpudyno.tuning.search.setting import Setting
from gpudyno.tuning.trials.copies import script
from gpudyno.tuning.trials.result import OUTPUT, TrialError, TrialResult, head_and_tail


@dataclass(frozen=True)
class Context:
    folder: Path
    scratch: Path
    hardware: Hardware
    length_s: float  # that a trial should run for, half of it to warm up
    spare_s: float  # that may go to warming up each of the final's trials
    quick: bool = False  # whether the search should be over in about a minute
    stdin: str | None = None
    earlier: tuple[tuple[str, ...], ...] = ()  # the commands before it in its script, in the same folder


class Application(ABC):
    """Until `learn` has seen a trial of the user's command, `own` stands for that command as it is."""

    KNOBS: ClassVar[tuple[str, ...]]  # in the order in which they are worth trying
    TOLERANCE: ClassVar[float | None] = 1e-3  # of the first energies, over the largest of them
    LOGS: ClassVar[tuple[str, ...]] = ()  # kept beside each trial's output

    inputs: Files
    sandbox: Sandbox  # set by the session
    system: str  # what a scaling study calls the input
    stdin_option: str | None = None  # added to the line, to name the file that the user redirects

    def __init__(self, context: Context) -> None:
        self.context = context
        self.hardware = context.hardware
        self.own = Setting()
        self.gpus = len(context.hardware.gpus)  # of each node, that this build and input can use
        self.notes: list[str] = []
        self.risks: list[str] = []  # besides those of the sandbox and the hardware
        self.shortcut: str | None = None  # what the user's command has, and every trial leaves out

    @abstractmethod
    def line(self, setting: Setting) -> Command:
        """The user's command, changed to this setting."""

    @abstractmethod
    def prepare(self, setting: Setting, root: Path, stretch: float) -> Command:
        """Copy the inputs under `root` and give the line of a trial, `stretch` times the usual length."""

    @abstractmethod
    def read(self, folder: Path, seconds: float) -> TrialResult:
        """The figures of a trial that ended well."""

    @abstractmethod
    def learn(self, probe: TrialResult) -> None:
        """Set `own` and `gpus` from a trial of `start`."""

    @abstractmethod
    def choices(self, setting: Setting) -> Iterator[tuple[str, str]]:
        """Options and values that are worth trying next to this setting."""

    @abstractmethod
    def legal(self, setting: Setting) -> Setting | None:
        """The setting with its options made to suit its layout, or None if this build cannot run that."""

    @property
    def start(self) -> Setting:
        """The setting of the first trial."""
        return self.own

    def won_by(self, gain: float) -> None:  # noqa: B027
        """Told of the leader's measured gain, before its launch is written."""

    def set_up(self) -> None:  # noqa: B027
        """Called once before the first trial, and never for a plan."""

    def resources(self, setting: Setting) -> Setting:
        """What a job must ask for: `ranks` are its tasks, and `threads` the cores of each."""
        return setting

    def guess(self, nodes: int, gpus: int) -> Setting:
        """The likeliest setting on that many nodes and GPUs a node."""
        cores = len(self.hardware.cores)
        ranks = gpus or cores
        return replace(
            self.start, nodes=nodes, gpus=gpus, ranks=ranks * nodes, threads=max(cores // ranks, 1)
        )

    def advised(self, fix: Fix) -> Setting:
        """The setting nearest to the user's command with this fix."""
        start = self.guess(1, min(self.gpus, 1)) if fix.needs_gpu else self.start
        ranks = fix.ranks or start.ranks
        nodes = min(start.nodes, ranks)
        gpus = min(start.gpus, ranks // nodes)
        # A log may show cores that are not this job's.
        room = max(len(self.hardware.cores) * nodes // ranks, 1)
        threads = min(fix.threads, room) if fix.threads else start.threads
        return replace(start, nodes=nodes, gpus=gpus, ranks=ranks, threads=threads)

    def remarks(self, setting: Setting) -> list[str]:
        """What the user must change or know, besides the launch line."""
        return []

    def planned_s(self, setting: Setting) -> float:
        """The part of a trial's length that is known beforehand."""
        return 0.0

    def observe(self, setting: Setting, reading: TrialResult) -> None:  # noqa: B027
        """Told of each good trial."""

    def failure(self, folder: Path) -> TrialError:
        """Why a trial ended badly, in the application's words."""
        output = folder / OUTPUT
        said = (run.failure.text for run in read_source(str(output)) if isinstance(run, Run) and run.failure)
        lines = [line for line in head_and_tail(output).splitlines() if any(map(str.isalpha, line))]
        return TrialError(next(said, None) or " ".join(lines[-3:])[-300:] or "it printed nothing")

    def advice(self, setting: Setting) -> str:
        """What the user is to paste."""
        line = self.line(setting)
        text = script(line, setting, self.hardware) if setting.copies > 1 else str(line)
        return "\n".join([text, *(f"# {remark}" for remark in self.remarks(setting))])

    def fit(self, setting: Setting) -> Setting | None:
        """A legal setting that has room on this hardware."""
        if setting == self.own:
            return setting
        fitted = self.legal(setting) if setting.ranks >= setting.nodes and setting.threads else None
        return fitted if fitted and not fitted.ranks % fitted.nodes and not self._lack(fitted) else None

    def misfit(self, setting: Setting) -> str:
        return self._lack(setting) or "this build and input cannot run that layout"

    def _lack(self, setting: Setting) -> str | None:
        hardware = self.hardware
        if setting.nodes > hardware.nodes:
            return f"it has {counted(hardware.nodes, 'node')}; more need srun or mpirun in a job, or --sbatch"
        if setting.gpus > self.gpus:
            return f"it can use {counted(self.gpus, 'GPU')} of a node here"
        if setting.cores > hardware.threads * setting.nodes or setting.ranks_per_node > len(hardware.cores):
            return f"a node has {counted(len(hardware.cores), 'core')} for it"
        return None

    def layout_of(self, run: Run) -> Setting:
        """Where a log hides its nodes or GPUs, the run is taken to have had all of them."""
        nodes = run.nodes or min(self.hardware.nodes, run.ranks or 1)
        ranks = run.ranks or 1
        gpus = min(self.gpus, ranks // nodes) if run.gpus is None else -(-run.gpus // nodes)
        return Setting(nodes=nodes, gpus=gpus, ranks=ranks, threads=run.threads or 1)
