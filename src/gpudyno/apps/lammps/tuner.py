"""LAMMPS: its own `timer timeout` cuts each run short, and the last is run twice, first to warm up."""

import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from gpudyno.apps.lammps.line import PACKAGE_OPTIONS, LammpsLine
from gpudyno.model.details.lammps import LammpsDetails
from gpudyno.model.errors import GpudynoError
from gpudyno.runners.process import run_together
from gpudyno.tuning.application import Application, Context
from gpudyno.tuning.launcher import can_launch, laid_out
from gpudyno.tuning.sandbox.dialect import Dialect
from gpudyno.tuning.sandbox.inputs import Inputs
from gpudyno.tuning.sandbox.redirection import Redirection
from gpudyno.tuning.search.setting import Setting
from gpudyno.tuning.trials.result import (
    OUTPUT,
    TooShortError,
    TrialError,
    TrialResult,
    head_and_tail,
    last_run,
)

_DIALECT = Dialect(
    includes=r"(?:include|jump|fix\s.*\splumedfile|fix\s+\S+\s+\S+\s+colvars)\s+",
    writes=r"(dump|log|restart|write_\w+|print|fix\s+\S+\s+\S+\s+(ave/\S+|print))\s",
    defines=r"variable\s+(\w+)\s+(?:index|string|world|universe|format\s+\w+|equal(?=\s+\d+$))\s+(.*)",
    defines_number=r"variable\s+(\w+)\s+(?:equal|u?loop)\s",
    defines_from_environment=r"variable\s+(\w+)\s+getenv\s+(\w+)",
    defines_from_file=r"variable\s+(\w+)\s+file\s+(\S+)",
    variable=r"\$\{(\w+)\}|\$(\([^)]*\))|\$(\w)",
    continuation="&",
)
_ENERGIES = ("PotEng", "E_pair", "E_mol", "E_vdwl", "E_coul", "E_long", "E_bond", "TotEng")
_FEWEST_STEPS = 10
_MARK = "The timed run follows"
_HELP_S = 20.0


class Lammps(Application):
    KNOBS = ("copies", "package", "ranks", "gpus", "nodes", "threads", "lists", "kspace")
    inputs: Inputs

    def __init__(self, line: LammpsLine, context: Context) -> None:
        super().__init__(context)
        if not line.input_file and context.stdin and Path(context.stdin).is_relative_to(context.folder):
            self.stdin_option = "-in"
            line = line.with_flag("-in", os.path.relpath(context.stdin, context.folder))
        if not line.input_file:
            raise GpudynoError("give LAMMPS its input with -in FILE, so that a copy can be cut short")
        for flag in {"-p", "-partition", "-r2data", "-r2dump", "-restart2data", "-restart2dump"} & {
            *line.arguments
        }:
            raise GpudynoError(f"{flag} cannot be tried in short runs; tune one plain run")
        self._line, self.system = line, line.input_file
        self._kokkos_on_gpu = False
        self._half_s = max(round(context.length_s / 2), 1)  # the timer takes whole seconds
        self._packages: set[str] = set()
        words = line.arguments
        given = {
            words[at + 1]: list(takewhile(lambda value: not re.match(r"-[a-z]", value), words[at + 2 :]))
            for at, word in enumerate(words[:-2])
            if word in ("-v", "-var")
        }
        self.inputs = Inputs(context.folder, _DIALECT, given, {**os.environ, **line.environment})
        self._input = self.inputs.add_script(line.input_file)
        self._runs = [each for each in self.inputs.statements if each.match(r"run\s+(?!0\b)")]
        if not self._runs:
            raise GpudynoError(f"{line.input_file} has no `run` command to time")

    def learn(self, probe: TrialResult) -> None:
        assert probe.run and isinstance(probe.run.details, LammpsDetails)
        package = self._line.package or probe.run.details.package
        # A package that the input itself turns on is not the launch line's to change.
        fixed = any(
            each.match(r"(package|suffix)\s|\w+_style\s+\S+/(gpu|kk|omp)\b")
            for each in self.inputs.statements
        )
        self._packages = {package or "none"} | (set() if fixed else self._installed())
        self._kokkos_on_gpu = self._kokkos_on_gpu or bool(package == "kokkos" and probe.run.gpus != 0)
        self.gpus = self.gpus if self._gpu_packages() else 0
        own = self.layout_of(probe.run).choose(package=package or "none")
        self.own = own if package else replace(own, threads=1)

    def guess(self, nodes: int, gpus: int) -> Setting:
        guess = replace(super().guess(nodes, gpus), threads=1)
        package = self._package(guess)
        if package == "gpu":  # the rest of each step runs on the CPU, so it wants several ranks a card
            guess = replace(guess, ranks=guess.ranks * min(4, max(len(self.hardware.cores) // gpus, 1)))
        return guess.choose(package=package)

    def choices(self, setting: Setting) -> Iterator[tuple[str, str]]:
        usable = self._gpu_packages() if setting.gpus else sorted(self._packages & {"none", "omp", "opt"})
        yield from (("package", package) for package in usable)
        if setting.gpus:
            for knob, options in PACKAGE_OPTIONS.get(self.line(setting).package or "", {}).items():
                yield from ((knob, option) for option in options)

    def legal(self, setting: Setting) -> Setting | None:
        package = self._package(setting)
        shared_unevenly = setting.gpus and setting.ranks_per_node % setting.gpus
        if not package or shared_unevenly or (setting.ranks != self.own.ranks and not can_launch(self._line)):
            return None
        known = PACKAGE_OPTIONS.get(package, {})
        kept = {knob: value for knob, value in setting.options if value in known.get(knob, ())}
        threaded = package in ("omp", "intel") or (package == "kokkos" and not setting.gpus)
        return replace(setting, threads=setting.threads if threaded else 1, options=()).choose(
            package=package, **kept
        )

    def line(self, setting: Setting) -> LammpsLine:
        line, package = self._line, setting.option("package")
        if setting == self.own:
            return line
        resized = (setting.layout, setting.gpus) != (self.own.layout, self.own.gpus)
        if package != self.own.option("package"):
            line = line.without_packages()
            line = replace(line, arguments=(*line.arguments, *(("-k", "on") if package == "kokkos" else ())))
            line = line if package in ("none", "gpu", "kokkos") else line.with_flag("-sf", package)
        if setting.gpus and (resized or line.package != self._line.package or not line.package):
            line = line.with_gpus(setting.gpus)
        for words in (value.split() for knob, value in setting.options if knob != "package"):
            for keyword, value in zip(words[::2], words[1::2], strict=True):
                line = line.with_package_option(package or "", keyword, value)
        if package in ("omp", "intel", "kokkos") and not setting.gpus:
            line = _with_threads(line, setting.threads)
        elif "OMP_NUM_THREADS" in os.environ or line.sets_threads:
            line = line.with_variable("OMP_NUM_THREADS", 1)
        return laid_out(line, setting, self.hardware) if resized else line

    def prepare(self, setting: Setting, root: Path, stretch: float) -> LammpsLine:
        warm_up, timed = (f"timer timeout {round(self._half_s * factor)}" for factor in (1, stretch))
        *earlier, last = self._runs
        edits = {run: f"{warm_up}\n{run.raw}\ntimer timeout off" for run in earlier}
        # A benchmark's `run 100` is over in milliseconds on a GPU.
        long_run = "run 1000000000" if last.match(r"run\s+\S+(\s+upto)?$") else last.raw
        edits[last] = "\n".join([warm_up, long_run, f'print "{_MARK}"', timed, long_run, "quit"])
        self.inputs.stage(root, edits)
        line = self.line(setting).with_flag("-in", self._input).with_flag("-log", "none")
        return line.with_flag("-screen", None).with_flag("-cite", None)

    def planned_s(self, setting: Setting) -> float:
        return 2.0 * self._half_s

    def read(self, folder: Path, seconds: float) -> TrialResult:
        output = head_and_tail(folder / OUTPUT)
        before, marked, timed = output.rpartition(f"\n{_MARK}\n")
        if not marked:
            raise TrialError("the input's last `run` command was never reached")
        # The reader reports the main run of a log, so the earlier ones are struck out.
        alone = before.replace("Loop time of", "Warm-up of") + "\n" + timed
        run = last_run(alone)
        if not run.rate or (run.steps or 0) < _FEWEST_STEPS:
            raise TooShortError("it took too few steps to be timed")
        return TrialResult(rate=run.rate.value, unit=run.rate.unit, energies=_first_energies(output), run=run)

    def _package(self, setting: Setting) -> str | None:
        usable = self._gpu_packages() if setting.gpus else sorted(self._packages - {*self._gpu_packages()})
        wanted = setting.option("package")
        if not setting.gpus and setting.threads > 1 and "omp" in usable and wanted in ("none", "opt"):
            return "omp"
        return (
            wanted if wanted in usable else next((p for p in ("kokkos", "gpu", "none") if p in usable), None)
        )

    def _gpu_packages(self) -> list[str]:
        return sorted(self._packages & {"gpu", *(["kokkos"] if self._kokkos_on_gpu else [])})

    def _installed(self) -> set[str]:
        """As `lmp -h` lists them, run as one rank."""
        line = laid_out(
            replace(self._line, arguments=("-h", "-log", "none")),
            Setting(gpus=min(self.gpus, 1)),
            self.hardware,
        )
        self.context.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.context.scratch) as name:
            place = Redirection(self.context.folder, Path(name, "help"))
            place.work.mkdir(parents=True, exist_ok=True)
            with self.sandbox.task(place.line(line), place, {}) as task:
                run_together([task], _HELP_S)
            said = head_and_tail(task.output)
        listed = said.partition("Installed packages:")[2].partition("List of individual")[0].split()
        names = {"GPU": "gpu", "OPENMP": "omp", "USER-OMP": "omp", "OPT": "opt"}
        self._kokkos_on_gpu = bool(re.search(r"KOKKOS package API:.*(CUDA|HIP|SYCL)", said))
        return {
            "none",
            *(["kokkos"] if self._kokkos_on_gpu else []),
            *(names[n] for n in listed if n in names),
        }


def _with_threads(line: LammpsLine, threads: int) -> LammpsLine:
    """A count on the line, as in `-pk omp 4` or `-k on t 4`, would override the variable."""
    before = ("", *line.arguments)
    words = (
        str(threads) if word.isdecimal() and previous in ("omp", "t", "threads") else word
        for previous, word in zip(before, line.arguments, strict=False)
    )
    return replace(line, arguments=tuple(words)).with_variable("OMP_NUM_THREADS", threads)


def _first_energies(output: str) -> dict[str, float]:
    if table := re.search(r"Mbytes\n\s*((?:[A-Za-z]\S* *)+)\n(?:WARNING.*\n)*\s*([-\d].*)", output):
        row = dict(zip(table[1].split(), table[2].split(), strict=False))
    else:  # thermo_style multi
        row = dict(
            reversed(re.findall(r"\b(\w+) += +(-?\d[\d.e+-]*)", output.partition("--- Step")[2][:1000]))
        )
    return {name: float(row[name]) for name in _ENERGIES if name in row}
