"""GROMACS: trials are cut short by -maxh, and mdrun's own counters restart after the warm-up."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from gpudyno.apps.gromacs import knobs
from gpudyno.apps.gromacs import tuner_grompp as grompp
from gpudyno.apps.gromacs import tuner_settings as settings
from gpudyno.apps.gromacs.line import GromacsLine
from gpudyno.launch.command import Command
from gpudyno.model.details.gromacs import GromacsDetails
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Fix
from gpudyno.tuning.application import Application, Context
from gpudyno.tuning.launcher import can_launch, laid_out, under_srun
from gpudyno.tuning.sandbox.dialect import Dialect
from gpudyno.tuning.sandbox.inputs import Inputs
from gpudyno.tuning.search.setting import Setting
from gpudyno.tuning.trials.result import (
    OUTPUT,
    TooShortError,
    TrialError,
    TrialResult,
    head_and_tail,
    last_run,
)

_INPUTS = ("table", "tablep", "tableb", "ei", "mp", "mn", "membed")
_NOT_IN_TRIALS = "deffnm cpi cpo cpnum append nsteps maxh resetstep resethway v imdwait imdport"
_REFUSED = {
    "multidir": "tune one member's .tpr, with --goal throughput",
    "multi": "tune one member's .tpr, with --goal throughput",
    "rerun": "a rerun's speed is set by reading its trajectory",
}
_PLUMED = Dialect(includes=r"(?:\S+: +)?INCLUDE\s+FILE=")
# mdrun waits this long before it tunes PME, then times each grid over a few pair searches.
_PME_TUNING_DELAY_S, _PME_TUNING_SEARCHES = 5.0, 60
_PME_GRIDS_S = 3.0  # to set up the grids that it tries, as measured on an H100
# With PME on its GPU, one rank gained at most 1.5% by tuning in public logs, at 3 to 8 grid points an atom.
_BEYOND_PME_TUNING, _USUAL_GRID_POINTS = 0.15, 12
_DRIFT = 1.3
_COLUMN = 15
_TO_SAVE_TIME = "Every trial ran with -notunepme, to save time. --budget 3m tries PME tuning."
_FOR_LACK_OF_TIME = "Every trial ran with -notunepme, as there was no time to wait for PME tuning."
_IN_A_STUDY = "Every trial ran with -notunepme, as a scaling study does not wait for PME tuning."


class Gromacs(Application):
    KNOBS = (
        *("copies", "nstlist", "bonded", "threads", "gpus", "nodes", "ranks", "npme", "direct", "nbfe"),
        *("graphs", "update", "tunepme", "pin", "pme", "pmefft"),
    )
    LOGS = ("md.log",)
    inputs: Inputs

    def __init__(self, launch: GromacsLine, context: Context) -> None:
        super().__init__(context)
        for option in _REFUSED.keys() & launch.options.keys():
            raise GpudynoError(f"-{option} cannot be tried in short runs: {_REFUSED[option]}")
        self._launch, self._details = launch, GromacsDetails()
        self._pace: dict[Setting, float] = {}  # steps a second, at the best
        self._tunes_pme = self._skips_pme_tuning = self._usual_grid = False
        self.inputs = Inputs(context.folder, _PLUMED)
        tpr = launch.value("s") or launch.value("deffnm") or "topol"
        self.system = tpr if tpr.endswith(".tpr") else f"{tpr}.tpr"
        self._grompp = None if (context.folder / self.system).exists() else grompp.maker(self.system, context)
        self._copies: dict[str, tuple[str, ...]] = {
            "s": (self.inputs.add_file(self.system, required=not self._grompp),)
        }
        self._copies |= {
            name: tuple(map(self.inputs.add_file, launch.options[name]))
            for name in _INPUTS
            if launch.value(name)
        }
        if "plumed" in launch.options:
            self._copies["plumed"] = (self.inputs.add_script(launch.value("plumed") or "plumed.dat"),)
        named = launch.value("gpu_id") or launch.value("gputasks") or ""
        self._ids = list(dict.fromkeys(named.split(",") if "," in named else named))
        self._ids = self._ids or [str(number) for number in range(self.gpus)]

    @property
    def start(self) -> Setting:
        return self.own.choose(tunepme="off") if self.own.option("tunepme") else self.own

    def set_up(self) -> None:
        if self._grompp:
            self.inputs.add_made(self.system, grompp.made(self._grompp, self.context, self.sandbox))
            self.notes.append(f"{self.system} does not exist yet, so grompp made one in the scratch folder.")

    def resources(self, setting: Setting) -> Setting:
        return replace(setting, ranks=1, threads=setting.cores) if self._details.thread_mpi else setting

    def learn(self, probe: TrialResult) -> None:
        assert probe.run and isinstance(probe.run.details, GromacsDetails)
        self._details = probe.run.details
        self.gpus = 0 if knobs.against_nonbonded(self._details) else min(self.gpus, len(self._ids))
        own = settings.as_run(
            self.layout_of(probe.run), self._details, self._launch, probe.run.pme_ranks or 0
        )
        if settings.decomposes_pme(own):  # the run proves what a log may not say
            fft = self._details.multi_gpu_fft or (None if own.option("pmefft") else "unnamed")
            self._details = msgspec.structs.replace(self._details, gpu_aware_mpi=True, multi_gpu_fft=fft)
            own = own.choose(direct="on")
        self.observe(own, probe)
        points = math.prod(self._details.number(f"fourier-n{axis}") or math.inf for axis in "xyz")
        self._usual_grid = points <= _USUAL_GRID_POINTS * (probe.run.atoms or 0)
        # One rank with PME on its GPU has no two devices to balance, so a search does not wait for tuning.
        self._skips_pme_tuning = self.context.quick and own.ranks == 1 and own.option("pme") == "gpu"
        self._tunes_pme = not self._skips_pme_tuning and self._pme_tuning_s(own) <= self.context.spare_s
        wanted = "notunepme" not in self._launch.options
        self.own = self._with_pme_tuning(own, "on" if wanted and self._tunes_pme else "off")
        if wanted and not self._tunes_pme and self._details.pme and (self.gpus or own.ranks > 1):
            self.shortcut = "PME tuning"
            why = _TO_SAVE_TIME if self._skips_pme_tuning else _FOR_LACK_OF_TIME
            self.notes.append(why if self.context.spare_s else _IN_A_STUDY)

    def won_by(self, gain: float) -> None:
        """The launch keeps the user's PME tuning, unless that cannot make up for the gain."""
        if gain < _BEYOND_PME_TUNING or not self._usual_grid:
            self._skips_pme_tuning = False

    def observe(self, setting: Setting, reading: TrialResult) -> None:
        if (run := reading.run) and run.steps and run.wall_s:
            key = setting.choose(tunepme=None)
            self._pace[key] = max(self._pace.get(key, 0), run.steps / run.wall_s)

    def guess(self, nodes: int, gpus: int) -> Setting:
        guess = super().guess(nodes, gpus).choose(pin="on")
        cores = len(self.hardware.cores)
        if gpus:
            return settings.resident(replace(guess, threads=min(guess.threads, knobs.MOST_THREADS)))
        guess = guess.choose(nstlist="60" if guess.option("nstlist") else None)
        if nodes == 1 and cores <= 16:
            return replace(guess, ranks=1, threads=cores)
        return guess.choose(npme=str(guess.ranks // 4))

    def advised(self, fix: Fix) -> Setting:
        return settings.with_fix(super().advised(fix).choose(pin="on"), fix)

    def choices(self, setting: Setting) -> Iterator[tuple[str, str]]:
        choices = settings.choices(setting, self._details)
        return (each for each in choices if self._tunes_pme or each[0] != "tunepme")

    def legal(self, setting: Setting) -> Setting | None:
        launchable = setting.ranks == self.own.ranks or can_launch(self._launch)
        possible = setting.nodes == 1 if self._details.thread_mpi else launchable
        own_npme = int(self.own.option("npme") or 0)
        if own_npme > 1 and setting.option("npme") == str(own_npme):  # they keep their share of the ranks
            setting = setting.choose(npme=str(round(own_npme * setting.ranks / self.own.ranks)))
        if not possible or not (fitted := settings.legal(setting, self._details)):
            return None
        # -pin on overrides the CPU mask, and would take cores from a neighbouring job or copy.
        if setting.copies > 1 or not self.hardware.whole_node:
            fitted = fitted.choose(pin="off" if fitted.layout != self.own.layout else self.own.option("pin"))
        return self._with_pme_tuning(fitted, fitted.option("tunepme") or "off")

    def line(self, setting: Setting) -> GromacsLine:
        line, own = self._launch, self.own
        if setting.option("tunepme") not in (None, own.option("tunepme")):
            line = line.set(tunepme=setting.option("tunepme") == "on")
        if setting.choose(tunepme=None) == own.choose(tunepme=None):
            return line
        if self._skips_pme_tuning and setting.option("pme") == "gpu":  # as it was measured
            line = line.set(tunepme=False)
        line, inherited = settings.with_options(self._with_layout(line, setting), setting, self._details)
        if setting.copies > 1:  # each has a folder of its own, and one path would be shared by all
            names = {name: tuple(Path(v).name for v in values) for name, values in line.options.items()}
            line = line.with_options(names)
        resized = (setting.layout, setting.gpus) != (own.layout, own.gpus)
        if resized and (setting.copies > 1 or not self._details.thread_mpi or under_srun(line)):
            tasks = setting if setting.copies > 1 else self.resources(setting)
            line = laid_out(line, tasks, self.hardware)
        unset = [word for name in inherited for word in ("-u", name)]
        return replace(line, launcher=("env", *unset, *line.launcher)) if unset else line

    def remarks(self, setting: Setting) -> list[str]:
        new = setting.option("graphs") == "on" and self.own.option("graphs") != "on"
        spread = settings.decomposes_pme(setting) and not settings.decomposes_pme(self.own)
        features = ["CUDA graphs"] * new + ["PME on several GPUs"] * spread
        return [f"GROMACS still calls {feature} experimental." for feature in features]

    def prepare(self, setting: Setting, root: Path, stretch: float) -> Command:
        self.inputs.stage(root)
        line = self.line(setting)
        # Whatever else names a path is an output. Without it, mdrun writes that file here.
        kept = {name: values for name, values in line.options.items() if "/" not in "".join(values)}
        line = line.with_options(kept | self._copies).set(**dict.fromkeys(_NOT_IN_TRIALS.split()))
        line = line.set(g="md.log", confout=False)
        if setting.option("tunepme") == "on":
            warm_up = round(self._pme_tuning_s(setting) * self._pace_of(setting) * stretch**0.4)
            timed = max(
                round(self._length_s(setting) / 2 * self._pace_of(setting)), 4 * self._nstlist(setting)
            )
            line = line.set(resetstep=warm_up, nsteps=warm_up + timed)
        else:
            hours = self._length_s(setting) * stretch / 3600
            line = line.set(tunepme=False, nsteps=-1, maxh=f"{hours:.6f}", resethway=True)
        return line

    def planned_s(self, setting: Setting) -> float:
        length = self._length_s(setting)
        if setting.option("tunepme") != "on":
            return length
        return self._pme_tuning_s(setting) + _PME_GRIDS_S + length / 2

    def read(self, folder: Path, seconds: float) -> TrialResult:
        run = last_run(log := head_and_tail(folder / "md.log"))
        assert isinstance(run.details, GromacsDetails)
        if not knobs.is_dynamical(run.details):
            raise TrialError(f"integrator = {run.details.inputs['integrator']} has no speed to tune")
        if not run.rate or "resetting all time" not in log or (run.steps or 0) < (run.details.nstlist or 1):
            raise TooShortError("it took too few steps to be timed")
        return TrialResult(rate=run.rate.value, unit=run.rate.unit, energies=_first_energies(log), run=run)

    def failure(self, folder: Path) -> TrialError:
        error = super().failure(folder)
        reset_early = "PME tuning was still active" in head_and_tail(folder / OUTPUT)
        return TooShortError(*error.args) if reset_early else error

    def _with_layout(self, line: GromacsLine, setting: Setting) -> GromacsLine:
        if self._details.thread_mpi:
            line = line.with_ranks(setting.ranks, thread_mpi=True)
        if "OMP_NUM_THREADS" in os.environ:
            line = line.with_variable("OMP_NUM_THREADS", setting.threads)
        line = line.with_threads(setting.threads)
        if (setting.layout, setting.gpus, setting.option("pme")) != (
            self.own.layout,
            self.own.gpus,
            self.own.option("pme"),
        ):
            # A step of srun is given only the GPUs that it is to use.
            some = 0 < setting.gpus < len(self.hardware.gpus) and setting.copies == 1 and not under_srun(line)
            line = line.set(gpu_id=",".join(self._ids[: setting.gpus]) if some else None)
            line = line.set(gputasks=None, dd=None, pinoffset=None, pinstride=None)
        # Within part of a node the user's own flag stays, as it may be auto or inherit.
        keep = not self.hardware.whole_node and setting.layout == self.own.layout
        return line if keep else line.set(pin=setting.option("pin"))

    def _with_pme_tuning(self, setting: Setting, value: str) -> Setting:
        acts = bool(setting.option("pme") and (setting.gpus or setting.option("npme") not in (None, "0")))
        acts = acts and not settings.decomposes_pme(setting)
        acts = acts and (self._tunes_pme or self._skips_pme_tuning)
        return setting.choose(tunepme=None if not acts else "off" if setting.copies > 1 else value)

    def _length_s(self, setting: Setting) -> float:
        """Copies start unevenly, so they need a longer warm-up."""
        return max(2 * self.context.length_s, 4.0) if setting.copies > 1 else self.context.length_s

    def _pme_tuning_s(self, setting: Setting) -> float:
        searches = _PME_TUNING_SEARCHES * self._nstlist(setting) / self._pace_of(setting)
        return _DRIFT * _PME_TUNING_DELAY_S + searches

    def _pace_of(self, setting: Setting) -> float:
        return self._pace.get(setting.choose(tunepme=None)) or max(self._pace.values())

    def _nstlist(self, setting: Setting) -> int:
        return int(setting.option("nstlist") or self._details.nstlist or 100)


def _first_energies(log: str) -> dict[str, float]:
    """The terms up to the potential, in columns of fixed width."""
    block = re.search(r"Energies \(kJ/mol\)\n((?:.*\S.*\n)+)", log)
    lines = block[1].splitlines() if block else []
    energies = {}
    for names, values in zip(lines[::2], lines[1::2], strict=False):
        for position, value in enumerate(values.split()):
            name = names[position * _COLUMN : (position + 1) * _COLUMN].strip()
            energies[name] = float(value)
            if name == "Potential":
                return energies
    return energies
