"""Which of mdrun's settings are legal and worth trying, and the launch line of each."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from gpudyno.apps.gromacs import knobs
from gpudyno.apps.gromacs.line import GromacsLine
from gpudyno.model.details.gromacs import GromacsDetails
from gpudyno.model.finding import Fix
from gpudyno.tuning.search.setting import Setting

_SINCE = {"pme": 2018, "pmefft": 2018, "bonded": 2019, "update": 2020, "nbfe": 2026}
_NSTLISTS = (20, 40, 60, 100, 200, 300, 400)
_OTHER = {"gpu": "cpu", "cpu": "gpu", "on": "off", "off": "on"}
_GRAPHS, _NO_DIRECT = "GMX_CUDA_GRAPH", "GMX_DISABLE_DIRECT_GPU_COMM"
_DECOMPOSITION = "GMX_GPU_PME_DECOMPOSITION"


def as_run(layout: Setting, details: GromacsDetails, line: GromacsLine, pme_ranks: int) -> Setting:
    """The options that a run really had, whatever `auto` made of them."""
    return layout.choose(
        pme="gpu" if details.pme == "mixed" else details.pme,
        pmefft="cpu" if details.pme == "mixed" else None,
        bonded=details.bonded,
        update=details.update or "cpu",
        nbfe="gpu" if line.value("nbfe") == "gpu" else None,
        npme=str(pme_ranks) if layout.ranks > 1 and details.pme else None,
        nstlist=str(details.nstlist) if details.nstlist and not knobs.against_nstlist(details) else None,
        graphs="on" if details.graphs else "off",
        direct=("on" if details.direct_communication else "off")
        if layout.ranks > 1 and layout.gpus
        else None,
        pin="on" if details.pinning == "pinned" else "off",
    )


def legal(setting: Setting, details: GromacsDetails) -> Setting | None:
    on_gpu, several = setting.gpus > 0, setting.ranks > 1
    if on_gpu and (knobs.against_nonbonded(details) or setting.ranks_per_node % setting.gpus):
        return None

    def place(name: str, against: knobs.Obstacle | None) -> str:
        return "gpu" if on_gpu and setting.option(name) == "gpu" and not against else "cpu"

    pme = place("pme", knobs.against_pme(details)) if details.pme else None
    bonded = place("bonded", knobs.against_bonded(details)) if details.bonded else None
    chosen = replace(details, bonded=bonded)
    direct = setting.option("direct") != "off" and not knobs.against_direct_communication(
        chosen, gpus=setting.gpus * setting.nodes
    )
    npme = _pme_ranks(setting, pme, direct and may_decompose_pme(setting, details))
    if npme is None and pme == "gpu":  # one PME rank leaves a count that mdrun refuses, as 23 of 24
        pme, npme = "cpu", _pme_ranks(setting.choose(npme="0"), "cpu", False)
    if npme is None:
        return None
    chosen = replace(chosen, direct_communication=direct)
    update = place("update", knobs.against_update(chosen, pp_ranks=setting.ranks - npme, pme_ranks=npme))
    update = "cpu" if npme and pme == "cpu" else update
    pmefft = "cpu" if pme == "gpu" and setting.option("pmefft") == "cpu" else None
    resident = update == "gpu" and "cpu" not in (pme, bonded, pmefft)  # graphs crash with FFTs on the CPU
    graphs = setting.option("graphs") == "on" and not knobs.against_graphs(details, ranks=setting.ranks)
    return setting.choose(
        pme=pme,
        pmefft=pmefft,
        bonded=bonded,
        update=update,
        nbfe="gpu" if on_gpu and setting.option("nbfe") == "gpu" else None,
        npme=str(npme) if several and pme else None,
        graphs="on" if graphs and resident else "off",
        direct=("on" if direct else "off") if several and on_gpu else None,
    )


def may_decompose_pme(setting: Setting, details: GromacsDetails) -> bool:
    """cuFFTMp gives each of its ranks a GPU of its own."""
    shared = details.multi_gpu_fft == "cuFFTMp" and setting.ranks_per_node > setting.gpus
    against = knobs.against_pme_decomposition(details, fft_on_gpu=setting.option("pmefft") != "cpu")
    return not (against or (shared and setting.option("pmefft") != "cpu"))


def decomposes_pme(setting: Setting) -> bool:
    return setting.option("pme") == "gpu" and setting.ranks > 1 and setting.option("npme") != "1"


def _pme_ranks(setting: Setting, pme: str | None, decomposed: bool) -> int | None:
    """The count nearest to the one asked for that mdrun accepts. PME ranks may not outnumber the others."""
    ranks, asked = setting.ranks, int(setting.option("npme") or 0)
    if ranks == 1 or not pme:
        counts = range(1)
    else:
        counts = range(1, 2) if pme == "gpu" and not decomposed else range(pme == "gpu", ranks // 2 + 1)
    accepted = (count for count in counts if knobs.accepts_pp_ranks(ranks - count))
    return min(accepted, key=lambda count: (abs(count - asked), -count), default=None)


def choices(setting: Setting, details: GromacsDetails) -> Iterator[tuple[str, str]]:
    if nstlist := int(setting.option("nstlist") or 0):
        yield from (("nstlist", str(n)) for n in [n for n in _NSTLISTS if n >= 1.2 * nstlist][:1])
        yield from (("nstlist", str(n)) for n in [n for n in _NSTLISTS if n <= nstlist / 1.2][-1:])
    for name in ("bonded", "graphs", "update", "direct", "tunepme", "pme", "pin"):
        if value := setting.option(name):
            yield name, _OTHER[value]
    if setting.option("pme") == "cpu" and setting.ranks > 2:
        yield from (("npme", str(count)) for count in (setting.ranks // 4, setting.ranks // 3, 0))
    if setting.option("pme") == "gpu" and setting.ranks > 3 and may_decompose_pme(setting, details):
        npme = int(setting.option("npme") or 1)
        yield from (("npme", str(count)) for count in (setting.nodes, 2 * npme, npme // 2) if count)
    if setting.option("pme") == "gpu":
        yield "pmefft", _OTHER[setting.option("pmefft") or "gpu"]
    perturbed = details.is_perturbed
    if perturbed and details.gpu_support == "CUDA" and details.oldest[0] >= _SINCE["nbfe"]:
        yield "nbfe", _OTHER[setting.option("nbfe") or "cpu"]


def with_options(
    line: GromacsLine, setting: Setting, details: GromacsDetails
) -> tuple[GromacsLine, list[str]]:
    """Every option is spelt out, as `auto` depends on the others. Also gives the variables to unset."""
    places = {name: setting.option(name) for name, year in _SINCE.items() if details.oldest[0] >= year}
    if details.gpu_support != "disabled":
        line = line.set(nb="gpu" if setting.gpus else "cpu", **places)
    line = line.set(npme=setting.option("npme"), nstlist=setting.option("nstlist"))
    wanted: dict[str, str | None] = {_GRAPHS: "1" if setting.option("graphs") == "on" else None}
    if decomposes_pme(setting):  # it does nothing otherwise, so it is never removed
        wanted[_DECOMPOSITION] = "1"
    if direct := setting.option("direct"):
        enabling = knobs.direct_communication(details)
        wanted |= enabling if direct == "on" else dict.fromkeys(enabling)
        wanted[_NO_DIRECT] = "1" if direct == "off" and not enabling else None
    inherited = [name for name, value in wanted.items() if value is None and name in os.environ]
    for name, value in wanted.items():
        line = line.with_variable(name, value)
    return line, inherited


def with_fix(setting: Setting, fix: Fix) -> Setting:
    """An option that the fix removes is left to `auto`, which takes the GPU where it may."""
    for name in ("pme", "pmefft", "bonded", "update", "nbfe", "npme", "nstlist"):
        if f"-{name}" in fix.options:
            auto = setting.option(name) if name in ("nstlist", "npme", "nbfe") else "gpu"
            setting = setting.choose(**{name: fix.options[f"-{name}"] or auto})
    if _GRAPHS in fix.variables:
        setting = setting.choose(graphs="on" if fix.variables[_GRAPHS] else "off")
    return setting.choose(direct="on") if any("_COMM" in name for name in fix.variables) else setting


def resident(setting: Setting) -> Setting:
    """Everything on the GPU; `legal` takes back what the input forbids."""
    guess = setting.choose(
        pme="gpu", bonded="gpu", update="gpu", direct="on", pmefft=None, npme=str(setting.nodes)
    )
    guess = guess.choose(graphs="on" if setting.ranks == 1 else "off")
    return guess.choose(nstlist="200" if setting.option("nstlist") else None)
