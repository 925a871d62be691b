"""Is the node healthy now?"""

import os
import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from gpudyno.api.arguments import listed, takes_paths
from gpudyno.diagnosis.engine import diagnose
from gpudyno.diagnosis.sensors import Limits, judged_node
from gpudyno.machine import gpus
from gpudyno.machine.gpu import Gpu
from gpudyno.model.contract import Breach, Contract
from gpudyno.model.device import is_called
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Skipped
from gpudyno.model.health import Health, card_name
from gpudyno.model.report import Report
from gpudyno.model.units import counted, parse_duration
from gpudyno.monitor.driver_call import DriverCall
from gpudyno.monitor.health.counters import SavedCounters
from gpudyno.monitor.health.examine import examine_node
from gpudyno.monitor.health.xids import KernelLog, read_kernel_log

_CARD_NAME = re.compile(r"\d+|GPU-[\da-f-]+|[\da-f]+:[\da-f:.]+", re.IGNORECASE)


@takes_paths("contract", "kernel_log")
def check(
    *,
    warning: Mapping[str, str] | None = None,
    critical: Mapping[str, str] | None = None,
    devices: str | int | Sequence[str | int] = (),
    cards: int | None = None,
    contract: str | os.PathLike[str] | None = None,
    kernel_log: str | os.PathLike[str] | None = None,
    job: bool = False,
    leftovers: bool = False,
    timeout: str | float = 10,
) -> Report:
    """Read every GPU's sensors once and hold them against their limits; see `report.health.state`.

    `warning` and `critical` give Nagios ranges by sensor, as in {"temperature": "80"}, in place of the
    defaults. `devices` picks GPUs by index, UUID or PCI address, and `job` picks those of the Slurm job in
    the environment. `cards` is how many the node should have, and `contract` a TOML file of what was
    ordered. `kernel_log` is a file to read Xids from. `leftovers` looks for processes and memory that a job
    has left, and gives them half of `timeout` to go.
    Raises GpudynoError without a driver, or if it does not answer in `timeout`.
    """
    limits, seconds = Limits(warning or {}, critical or {}), parse_duration(timeout)
    devices = listed(devices)
    for name in devices:
        if not _CARD_NAME.fullmatch(str(name)):
            raise GpudynoError(f"{name!r} is not a GPU's index, UUID or PCI address")
    terms = None if contract is None else _contract(contract)
    given_log = None if kernel_log is None else read_kernel_log(kernel_log)

    def ask() -> Report:
        found = gpus.discover()
        chosen, missing = _choose(found, devices, cards, job)
        has_xids = missing or any(gpu.card.vendor == "NVIDIA" for gpu in found)
        log, counters = given_log or (read_kernel_log() if has_xids else KernelLog()), SavedCounters()
        left = _leftovers(chosen, seconds / 2) if leftovers else [None] * len(chosen)
        health = examine_node(found, chosen, log, counters, limits)
        examined = (replace(each, leftovers=own) for each, own in zip(health.cards, left, strict=True))
        health = replace(health, cards=tuple(examined), missing=tuple(missing))
        if terms:
            health = replace(health, breaches=_breaches(terms, health, found))
        gaps = {
            "past Xids": log.gap,
            "rising error counts": counters.save(),
            "the contract's least figures": terms and terms.least and "gpudyno accept measures them",
        }
        skipped = [
            Skipped(name=name, reason=reason) for name, reason in gaps.items() if isinstance(reason, str)
        ]
        return Report(
            command="check", health=judged_node(health, limits), skipped=(*skipped, *_unjudged(health))
        )

    return diagnose(DriverCall(ask).result(seconds))


def _choose(
    found: list[Gpu], devices: Sequence[str | int], cards: int | None, job: bool
) -> tuple[list[Gpu], list[str]]:
    """The GPUs to examine, and a sentence for each that should be there."""
    missing = gpus.unlisted(found)
    if not missing and (reason := gpus.why_unseen(found)):
        raise GpudynoError(reason)
    if len(found) < (cards or 1) and (cards or not missing):
        missing.append(f"the driver lists {counted(len(found), 'GPU')} of {cards or 'at least 1'}")
    named = {
        name: [gpu for gpu in found if is_called(name, gpu.card.index, gpu.card.uuid, gpu.card.pci_address)]
        for name in devices
    }
    missing += [f"no GPU is {name}" for name in named if not named[name]]
    chosen = [gpu for gpu in found if not devices or any(gpu in each for each in named.values())]
    if job:
        from gpudyno.monitor.health.leftovers import gpus_of_job

        own, absent = gpus_of_job(found, os.environ)
        return [gpu for gpu in chosen if gpu in own], missing + [f"the job's GPU {n} is gone" for n in absent]
    return chosen, missing


def _leftovers(chosen: Sequence[Gpu], wait_s: float) -> list[tuple[str, ...] | None]:
    from gpudyno.monitor.health.leftovers import leftovers_on

    return leftovers_on(chosen, wait_s)


def _contract(path: str | os.PathLike[str]) -> Contract:
    from gpudyno.readers.contract import read_contract

    return read_contract(path)


def _breaches(terms: Contract, health: Health, found: Sequence[Gpu]) -> tuple[Breach, ...]:
    from gpudyno.diagnosis.acceptance.contract import breaches
    from gpudyno.machine.describe import describe_machine

    machine, examined = describe_machine(found), [each.card for each in health.cards if not each.lost]
    return tuple(each for each in breaches(terms, health, machine) if each.card in (None, *examined))


def _unjudged(health: Health) -> list[Skipped]:
    return [
        Skipped(
            name=f"the PCIe width of {card_name(card)}",
            reason=f"it runs at x{width} of x{card.pcie_width}, in a slot that cannot be seen",
        )
        for card, width in ((each.card, each.reading.clocks.pcie_width) for each in health.cards)
        if card.pcie_slot_hidden and width and width < (card.pcie_width or 0)
    ]
