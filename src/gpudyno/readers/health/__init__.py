"""What people paste when a GPU is sick. Each module is imported only for a text that has its signature."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module

from msgspec.structs import replace

from gpudyno.model.finding import Finding
from gpudyno.model.health_log import HealthLog
from gpudyno.model.kernel_order import UNNAMED_HOST
from gpudyno.readers.log import Log
from gpudyno.readers.wrapping import rejoined

_SIGNATURES = {
    "kernel": (
        "NVRM:",
        "Xid (",
        "SXid",
        "nvidia-peermem ",
        "amdgpu 000",
        "[amdgpu]]",
        "mlx5_core 0000:",
        "Linux version ",
        "PCIe Bus Error",
    ),
    "smi_query": (
        "NVSMI LOG",
        "<gpu id=",
        "_reasons>",
        " Slowdown :",
        "Remapped Rows",
        "ECC Errors\n",
        "\nGPU 0000",
    ),
    "smi_csv": (
        "temperature.g",
        "temperature.m",
        "utilization.",
        "_reasons.",
        "ecc.errors.",
        "pcie.link.",
        "remapped_rows.",
    ),
    "smi_table": ("MiB /", "ERR!", "NVIDIA-SMI", "the device handle", "initialize NVML", "No devices were"),
    "smi_nvlink": ("\nLink 0: ",),
    "rocm_smi": ("ROCm System Management", "Temperature (Sensor", " SCLK MCLK ", "W NPS"),
    "lspci": ("LnkSta:", "(rev ff)"),
    "gpu_burn": ("proc'd:", " GPUs:\nGPU ", "init a GPU test"),
    "nccl_debug": (" NCCL INFO ", " NCCL WARN "),
    "dcgmi": ("| Diagnostic |", "| Pass", "| Fail"),
}
LANDMARKS = ("NVRM:", "SXid", "Linux version ", "NCCL WARN")

_EDGE = 8000  # of a finished run's log, the characters at each end in which every signature is sought
_SOUGHT_THROUGHOUT = {"kernel": ("NVRM:", "Xid", "amdgpu"), "smi_table": ("ERR!",)}
_HOST_PREFIX = re.compile(
    r"^(?:[\w./-]+:)??(?:\w{3} [ \d]\d [\d:]{8} |\d{4}-\d\d-\d\dT\S+ )([\w.-]+) kernel: |^([\w.-]+): "
)
_NO_HOST = re.compile(r"NVRM|nvidia-nvswitch\d+|Lnk\w+|Dev\w+|kernel|\D+")


def read(log: Log) -> Iterator[HealthLog | Finding]:
    return _read(log, _named_in(log.text, _SIGNATURES))


def read_beside_run(log: Log) -> Iterator[HealthLog | Finding]:
    """The reports pasted with a finished run's log, of which a search for every signature takes too long."""
    if len(log.text) <= 2 * _EDGE:
        yield from read(log)
        return
    names = _named_in(log.text[:_EDGE] + log.text[-_EDGE:], _SIGNATURES)
    names += _named_in(log.text, _SOUGHT_THROUGHOUT)
    for name in dict.fromkeys(names):
        for item in _read(log, [name]):
            if not (isinstance(item, Finding) and _was_survived(item, name, log)):
                yield item


def _was_survived(finding: Finding, reader: str, log: Log) -> bool:
    """A job prints NCCL's lines itself, and often calls nvidia-smi before a run that needs no GPU."""
    if finding.code != "run-failed" or reader == "kernel":
        return False
    end = log.line_at(len(log.text) - _EDGE)
    return reader == "nccl_debug" or all((line.line or 0) < end for line in finding.evidence)


def _named_in(text: str, signatures: Mapping[str, Sequence[str]]) -> list[str]:
    return [name for name, phrases in signatures.items() if any(phrase in text for phrase in phrases)]


def _read(log: Log, names: Sequence[str]) -> Iterator[HealthLog | Finding]:
    if not names:
        return
    modules = [import_module(f"{__name__}.{name}") for name in names]
    for host, part in _by_host(log).items():
        part = rejoined(part, modules)
        for item in (item for module in modules for item in module.read(part)):
            if isinstance(item, HealthLog):
                yield replace(item, host=host)
            elif host:
                yield replace(
                    item, evidence=tuple(replace(e, text=f"{host}: {e.text}") for e in item.evidence)
                )
            else:
                yield item


def _by_host(log: Log) -> dict[str | None, Log]:
    """pdsh, clush and a central syslog mix the lines of hosts whose GPUs have the same addresses."""
    written = log.original.split("\n")
    hosts = {number: host for number, line in enumerate(written, 1) if (host := _host(line))}
    if log.has_gaps or 2 * len(hosts) <= sum(bool(line.strip()) for line in written):
        return {None: log}
    lines: dict[str | None, list[tuple[int, str]]] = {}
    host = next(iter(hosts.values()))
    for number, line in log.numbered_lines():
        host = hosts.get(number, host)
        lines.setdefault(host, []).append((number, line.removeprefix(f"{host}: ")))
    return {host: log.of_lines(own) for host, own in lines.items()}


def _host(line: str) -> str | None:
    found = None if UNNAMED_HOST in line else _HOST_PREFIX.match(line)
    return found and (found[1] or (None if _NO_HOST.fullmatch(found[2]) else found[2]))
