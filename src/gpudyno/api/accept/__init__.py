"""Which nodes meet the contract, and what goes back to the vendor?"""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from gpudyno.api.arguments import File, expanded, listed, takes_paths
from gpudyno.api.overwrite import require_replaceable, require_writable
from gpudyno.diagnosis.acceptance.results import NodeResults, by_node
from gpudyno.diagnosis.acceptance.verdict import contract_of, judge
from gpudyno.diagnosis.engine import diagnose
from gpudyno.machine.atomic_write import is_stream, write_whole
from gpudyno.model.acceptance import STAGES, Acceptance
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Skipped
from gpudyno.model.hosts import parse_hosts
from gpudyno.model.report import Report
from gpudyno.model.units import parse_duration
from gpudyno.readers.contract import read_contract
from gpudyno.render.contract import contract_text

_OPTION = "--write-contract"


@takes_paths("contract", "write_contract")
def accept(
    *results: File | Iterable[File],
    contract: File | None = None,
    write_contract: File | None = None,
    tests: str | Sequence[str] = (),
    hosts: str | Sequence[str] = (),
    duration: str | float = "60s",
    apis: str | Sequence[str] = (),
    devices: str | int | Sequence[str | int] = (),
    deadline: str | float = "2m",
    mpi: bool = True,
    progress: Callable[[str, float], None] | None = None,
    keep: Callable[[Report], None] | None = None,
) -> Report:
    """Test this node, or every node of the MPI job, and give each a verdict in `report.nodes`.

    Given saved results or folders of them, it judges those and runs nothing. `tests` picks among health,
    bench, stress and network. `hosts`, such as "node[01-50]", are the nodes that must report. `duration`
    is that of the stress test. `write_contract` names a file for a contract that a passed node meets.

    Under mpirun or srun every rank must call this, unless `mpi` is false. Rank 0 gets the report and the
    others an empty one. There `keep` is given the report so far now and then, in case the job is killed.
    """
    files: tuple[File, ...] = expanded(results)
    tests, apis, chosen = listed(tests), listed(apis), listed(devices)
    if results and not files:
        raise GpudynoError("the list of results is empty")

    def planned() -> tuple[Acceptance, tuple[str, ...]]:
        for unknown in sorted(set(tests) - set(STAGES)):
            raise GpudynoError(f"there is no test {unknown!r}; there are {', '.join(STAGES)}")
        if write_contract:
            _refuse_to_lose(Path(write_contract), [*files, *filter(None, [contract])])
        stages = [stage for stage in STAGES if stage in tests or not (tests or results)]
        plan = Acceptance(
            live=not results,
            asked=tuple(test for stage in stages for test in STAGES[stage]),
            devices=tuple(name for name in map(str, chosen) if "all" not in chosen),
            contract=None if contract is None else read_contract(contract),
        )
        return plan, parse_hosts(listed(hosts))

    if results:
        from gpudyno.api.accept.saved import read_results

        if chosen or apis:
            raise GpudynoError("--device and --api choose what to test, so they do not go with saved results")
        plan, expected = planned()
        report, nodes, plan = read_results(files, plan, expected)
    else:
        from gpudyno.api.accept.live import Settings, run_tests
        from gpudyno.runners.mpi import join, refusing_together
        from gpudyno.runners.world import World

        deadline_s = parse_duration(deadline)
        world = join(deadline_s) if mpi else World()
        with refusing_together(world):
            plan, expected = planned()
            settings = Settings(plan, parse_duration(duration), tuple(apis), deadline_s, progress)
        report = run_tests(
            world, settings, keep and (lambda so_far: keep(judge(diagnose(so_far), by_node(so_far), plan)))
        )
        if world.rank:
            return report
        nodes, report = by_node(report), diagnose(report)
    report = judge(report, [*nodes, *_absent(expected, nodes)], plan)
    return _with_contract_written(report, nodes, Path(write_contract)) if write_contract else report


def _absent(expected: Sequence[str], nodes: Sequence[NodeResults]) -> list[NodeResults]:
    """A short name matches a node that calls itself by its whole name, and the other way round."""
    whole = {node.host.lower() for node in nodes}
    known = whole | {host.partition(".")[0] for host in whole}
    absent = (host for host in expected if host.lower() not in known)
    return [NodeResults(host) for host in absent if host.lower().partition(".")[0] not in whole]


def _refuse_to_lose(path: Path, inputs: Sequence[File]) -> None:
    """Only an earlier contract is replaced, and not the one that is read."""
    require_writable(path, _OPTION)
    require_replaceable(path, "", [os.fspath(file) for file in inputs], _OPTION)
    if path.suffix == ".json":
        raise GpudynoError(f"{_OPTION} writes TOML; give it a name such as contract.toml")
    if not is_stream(path) and path.exists() and path.stat().st_size:
        try:
            read_contract(path)
        except GpudynoError:
            raise GpudynoError(f"{path} is not a contract; give {_OPTION} another name") from None


def _with_contract_written(report: Report, nodes: Sequence[NodeResults], path: Path) -> Report:
    reason = "no node passed"
    if found := contract_of(nodes, report):
        try:
            write_whole(path, contract_text(*found))
            return report
        except OSError as error:  # the verdicts may have taken an hour
            reason = f"cannot write {path}: {error.strerror}"
    note = Skipped(name="writing a contract", reason=reason)
    return replace(report, skipped=(*report.skipped, note))
