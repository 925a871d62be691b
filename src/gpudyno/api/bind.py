"""Plans where each rank runs."""

import os
from collections.abc import Sequence

from gpudyno.api.arguments import listed, takes_paths
from gpudyno.api.numa_matrix import File, bandwidths
from gpudyno.diagnosis.engine import diagnose
from gpudyno.launch.binding_text import written_for
from gpudyno.launch.placement import place
from gpudyno.machine.visibility import refuse_unknown_order
from gpudyno.model.app import APPS
from gpudyno.model.binding import Layout, Target
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Skipped
from gpudyno.model.report import Report


@takes_paths("file", "measured", "rankfile")
def bind(
    file: File | None = None,
    *,
    ranks: int | None = None,
    threads: int | None = None,
    layout: Layout = "near",
    gpus: int | Sequence[int] | None = None,
    smt: bool = False,
    measured: Report | File | None = None,
    target: Target | None = None,
    hosts: str | Sequence[str] = (),
    rankfile: File | None = None,
) -> Report:
    """Give each of a node's ranks its own cores, near its GPU and network card, inside the CPU mask.

    By default there is one rank a GPU, with as many threads as fit beside it. `file` describes another
    node, as for `topo`. `measured` is a result of `bench numa`, which then decides what is near. With a
    `target`, `report.binding.text` is its rankfile or flags. GpudynoError says why a request does not fit.
    Given an Open MPI `rankfile`, it plans nothing and judges the placement that the file makes.
    """
    gpus, hosts = None if gpus is None else listed(gpus), listed(hosts)
    if rankfile and (ranks or threads or smt or target or hosts or layout != "near"):
        raise GpudynoError("--rankfile judges a placement, so it goes only with FILE, --gpus and --measured")
    if file is None:
        from gpudyno.machine.topology import live_topology

        topology = live_topology()
    else:
        from gpudyno.readers.topology import read_topology

        topology = read_topology(os.fspath(file))
    if target in APPS or file is None:
        refuse_unknown_order(topology.gpus, os.environ, numbered=target in APPS)
    rates = bandwidths(measured, topology)
    if rankfile:
        from gpudyno.launch.rankfile import binding_of
        from gpudyno.readers.topology.rankfile import read_rankfile

        source = os.fspath(rankfile)
        binding = binding_of(read_rankfile(source, topology), topology, source, gpus, rates or {})
    else:
        binding = place(topology, ranks, threads, layout=layout, gpus=gpus, smt=smt, bandwidths=rates)
    if target:
        binding = written_for(binding, topology, target, hosts)
    elif hosts:
        raise GpudynoError("hosts go in a rankfile: add --for openmpi4 or openmpi5")
    unsure = Skipped(name="shared cores", reason=f"{topology.source} does not show which CPUs share a core")
    skipped = () if topology.cores_known else (unsure,)
    return diagnose(Report(command="bind", binding=binding, topology=topology, skipped=skipped))
