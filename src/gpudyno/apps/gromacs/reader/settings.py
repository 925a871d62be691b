"""The input's settings, and the features of a system that limit what a GPU may do."""

import re
from collections.abc import Iterator

from gpudyno.apps.gromacs.line import GromacsLine
from gpudyno.model.details.gromacs import Feature
from gpudyno.model.finding import Evidence
from gpudyno.readers.log import COUNT, Log

_SETTINGS = frozenset(
    """integrator dt nsteps init-step mts nstcomm comm-mode nstxout nstvout nstfout nstxout-compressed nstlog
    nstcalcenergy nstenergy cutoff-scheme nstlist verlet-buffer-tolerance coulombtype rcoulomb vdw-type
    fourierspacing pme-order epsilon-surface tcoupl nsttcouple pcoupl nstpcouple tau-p constraint-algorithm
    pull awh rotation orire-fc free-energy nstdhdl nstexpanded swapcoords
    fourier-nx fourier-ny fourier-nz""".split()  # noqa: SIM905
)
_FORMER_NAMES = {
    "delta-t": "dt",
    "nstxtcout": "nstxout-compressed",
    "etc": "tcoupl",
    "epc": "pcoupl",
    "efep": "free-energy",
    "vdwtype": "vdw-type",
    "constalg": "constraint-algorithm",
    "verletbuf-drift": "verlet-buffer-tolerance",
}
_SPELLINGS = {
    spelling: _FORMER_NAMES.get(name, name)
    for name in (*_SETTINGS, *_FORMER_NAMES)
    for spelling in (name, name.replace("-", "_"))
}
_QUOTED = ("integrator", "tcoupl", "pcoupl", "coulombtype", "free-energy")
_FEATURES: tuple[tuple[Feature, str], ...] = (
    ("virtual-sites", r"There are: [1-9]\d* VSites"),
    ("frozen-atoms", r"nfreeze:[ N]* Y"),
    ("energy-groups", r"energygrp[-_]flags\[ ?1\]"),
    ("deformation", r"deform\[ ?\d\]=\{.*[1-9]\.\d"),
    ("deformation", r"\nacc:[ 0]*-?(?:0\.0*)?[1-9]"),
    ("deformation", r"\ncos.accel\w* = -?(?:0\.0*)?[1-9]"),
    ("constraint-pulling", r"= [Cc]onstraint$"),
    ("no-update-groups", r"There are constraints between atoms in different"),
    ("no-update-groups", r"Update groups can not be used"),
    ("no-update-groups", r"There are inter charge-group constraints"),
    ("coupled-constraints", r"The number of coupled constraints is higher"),
    ("coupled-constraints", r" constraints are involved in constraint triangles"),
    ("plumed", r"\nPLUMED: "),
)
_FEATURE_OPTIONS: dict[str, Feature] = {
    "plumed": "plumed",
    "replex": "replica-exchange",
    "rerun": "rerun",
    "ei": "essential-dynamics",
}
_LONGEST_DUMP = 200_000  # characters


def read_inputs(log: Log) -> tuple[dict[str, str], dict[str, Evidence]]:
    start = log.text.find("Input Parameters:")
    if start < 0:
        return {}, {}
    end = log.text.find("\ngrpopts:", start)
    inputs, lines = {}, {}
    offset = start
    for line in log.text[start : end if end > 0 else start + _LONGEST_DUMP].split("\n"):
        spelling, _, value = line.partition(" = ")
        name = _SPELLINGS.get(spelling.lower())
        if name and name not in inputs and re.fullmatch(r"[\w.+-]{1,18}", value, re.ASCII):
            inputs[name] = value.lower()
            if name.startswith("nst") or name in _QUOTED:
                lines[name] = log.evidence(offset)
        offset += len(line) + 1
    if coupling_times := re.findall(r"\d{1,9}(?:\.\d+)?", log.word(r"\ntau.t:(.*)") or ""):
        inputs["tau-t"] = min((time for time in coupling_times if float(time)), key=float, default="0")
    return inputs, lines


def read_features(log: Log, launch: GromacsLine | None) -> Iterator[tuple[Feature, Evidence | None]]:
    for feature, pattern in _FEATURES:
        if match := log.find(pattern):
            yield feature, log.evidence(match)
    for option, feature in _FEATURE_OPTIONS.items():
        if launch and option in launch.options and launch.value(option) != "0":
            yield feature, None
    if _all_bonds_constrained(log):
        yield "coupled-constraints", None


def _all_bonds_constrained(log: Log) -> bool:
    """A large molecule that has angles and constraints but no flexible bonds."""
    terms = energy_terms(log)
    constraints = log.integer(rf"The number of constraints is ({COUNT})") or 0
    return constraints > 1000 and "LJ-14" in terms and "Bond" not in terms and "Harmonic" not in terms


def energy_terms(log: Log) -> str:
    """The first block of energies, whose headings tell which interactions the system has."""
    return log.word(r"Energies \(kJ/mol\)\n([\s\S]{0,1500}?)Potential") or ""
