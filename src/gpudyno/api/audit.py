"""Finds the GPU-hours that a cluster's jobs waste."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from heapq import nlargest
from pathlib import Path

from msgspec.structs import replace

from gpudyno.api.arguments import listed, takes_paths
from gpudyno.api.garbage import without_collection
from gpudyno.diagnosis.audit.site import ALL_GPUS_COUNTED_FROM, Site, sites_by_cluster
from gpudyno.diagnosis.audit.totals import ranked, totals
from gpudyno.diagnosis.audit.waste import judge
from gpudyno.model.accounting import AccountedJob
from gpudyno.model.audit import Job, JobReview
from gpudyno.model.errors import GpudynoError
from gpudyno.model.report import Report
from gpudyno.model.units import GIB, counted, format_bytes, parse_duration
from gpudyno.readers.inputs import STANDARD_INPUT, UNREADABLE, name_of, opened, why_unreadable
from gpudyno.readers.slurm.sacct import Accounting, read_accounting

Moment = str | datetime | None

_USUAL_PERIOD_S = 7 * 86400
_LARGEST_DUMP = 8 * GIB
_AGO = r"(?:now-)?([\d.]+) ?([smhdw]|(?:second|minute|hour|day|week)s?)"  # sacct's own form too
_FORM = "2026-01-31T08:00:00"


@takes_paths("dump")
def audit(
    dump: str | os.PathLike[str] | None = None,
    *,
    since: Moment = None,
    until: Moment = None,
    user: str | Sequence[str] | None = None,
    account: str | Sequence[str] | None = None,
    partition: str | Sequence[str] | None = None,
    prometheus: str | None = None,
    worst: int = 10,
) -> Report:
    """Rank Slurm jobs and their users by wasted GPU-hours. It only reads.

    `dump` is saved output of `sacct -P`, or "-" for standard input. Without it, Slurm's accounting is read,
    by default for the last 7 days. `since` and `until` are times ago, such as "30d", or dates.
    `user`, `account` and `partition` each take a list of names, or names with commas between them.
    `prometheus` is the address of a server that has the GPUs' history.
    The logs of the `worst` jobs are read, and those of as many large jobs whose use is not known.
    """
    live = dump is None
    user, account, partition = (",".join(listed(names)) for names in (user, account, partition))
    start, end = _moment(since), _moment(until)
    if live and not start:
        start = (end or int(time.time())) - _USUAL_PERIOD_S
    if start and start >= (end or time.time()):
        raise GpudynoError("the period ends before it starts; check --since and --until")
    if prometheus:  # a bad address is refused before a large dump is read
        from gpudyno.runners.prometheus import Prometheus

        server = Prometheus(prometheus)
    with without_collection():
        if dump is None:
            found, site, release = _from_slurm(start or 0, end or int(time.time()), partition)
            sites = {"": site}
        else:
            found, release = _from_dump(os.fspath(dump)), ()
            sites = sites_by_cluster(found.jobs)
        accounted = _chosen(found.jobs, start, end, user=user, account=account, partition=partition)
        if prometheus:
            from gpudyno.api.jobs.history import add_history, with_own_numbers

            add_history(with_own_numbers(accounted, found.jobs), server)
        notes = tuple(_notes_on_accounting(found))
        if found.jobs and not accounted:
            notes += (f"The accounting lists {counted(len(found.jobs), 'job')}, but none fits your options.",)
        raw_ids, folders = [job.raw_id for job in accounted], [job.folder for job in accounted]
        has_usage = found.has_usage
        del found
        accounted.reverse()  # each record makes room for its judged form
        jobs = [judge(job, sites[job.cluster], _seconds_in(job, start, end)) for job in _popped(accounted)]
        reviews = _review(jobs, raw_ids, folders, worst, live=live)
        notes += tuple(_notes_on_evidence(jobs, release, asked=bool(prometheus), has_usage=has_usage))
        summary = replace(totals(jobs, start, end), reviews=reviews, notes=notes)
        return Report(command="audit", audit=summary, jobs=ranked(jobs))


def _popped(jobs: list[AccountedJob]) -> Iterator[AccountedJob]:
    while jobs:
        yield jobs.pop()


def _moment(given: Moment) -> int | None:
    if given is None or isinstance(given, datetime):
        return int(given.timestamp()) if given else None
    if ago := re.fullmatch(_AGO, given):
        count, unit = ago[1], ago[2][0]
        seconds = 7 * parse_duration(f"{count}d") if unit == "w" else parse_duration(f"{count}{unit}")
        return max(1, int(time.time() - seconds))
    if given == "now":
        return int(time.time())
    try:
        return max(1, int(datetime.fromisoformat(given).timestamp()))
    except (ValueError, OverflowError):
        raise GpudynoError(f"{given!r} is not a time; write it like 7d, 12h or 2026-01-31") from None


def _from_slurm(start: int, end: int, partition: str | None) -> tuple[Accounting, Site, tuple[int, ...]]:
    """Other users' jobs are read too, as they show which nodes measure their GPUs."""
    from gpudyno.api.jobs import accounting
    from gpudyno.runners import slurm

    try:
        found = accounting.period(start, end, *([f"--partition={partition}"] if partition else []))
    except GpudynoError as error:
        raise GpudynoError(f"{error}. A saved dump can be read anywhere: gpudyno audit FILE") from None
    release = slurm.release()
    return found, Site(found.jobs, accounting.cores_per_gpu(), release), release


def _from_dump(source: str) -> Accounting:
    try:
        if source != STANDARD_INPUT and Path(source).stat().st_size > _LARGEST_DUMP:
            raise GpudynoError(f"it is over {format_bytes(_LARGEST_DUMP)}; save a shorter period")
        with opened(source) as stream:
            found = read_accounting(stream)
    except UNREADABLE as error:
        raise GpudynoError(f"{name_of(source)}: {why_unreadable(error)}") from None
    if found.unread and not found.jobs:
        raise GpudynoError(f"{name_of(source)}: none of its lines is a job's row that fits its header")
    return found


def _chosen(
    jobs: list[AccountedJob], start: int | None, end: int | None, **names: str | None
) -> list[AccountedJob]:
    for field, given in names.items():
        if given:
            if jobs and not any(getattr(job, field) for job in jobs):
                raise GpudynoError(f"--{field} needs the column {field.title()}, which the dump lacks")
            wanted = set(given.split(","))
            jobs = [job for job in jobs if getattr(job, field) in wanted]
    if not (start or end):
        return jobs
    if any(job.elapsed_s for job in jobs) and not any(job.start for job in jobs):
        raise GpudynoError(f"--since and --until need the column Start or End, with times such as {_FORM}")
    first, last = start or 0, end or float("inf")
    return [job for job in jobs if job.start and job.start < last and job.start + job.elapsed_s >= first]


def _seconds_in(job: AccountedJob, start: int | None, end: int | None) -> int:
    if not (job.start and (start or end)):
        return job.elapsed_s
    ended = job.start + job.elapsed_s
    return min(ended, end or ended) - max(job.start, start or 0)


def _review(
    jobs: list[Job], raw_ids: Sequence[str], folders: Sequence[str], count: int, *, live: bool
) -> tuple[JobReview, ...]:
    """Where a job's log shows a cause, that becomes the job's, unless the job failed or timed out."""
    blamed = (at for at, job in enumerate(jobs) if job.gpus and job.cause)
    unknown = (at for at, job in enumerate(jobs) if job.wasted_gpu_hours is None and not job.cause)
    places = [
        *nlargest(count, blamed, key=lambda at: (jobs[at].wasted_gpu_hours or 0.0, jobs[at].gpu_hours)),
        *nlargest(count, unknown, key=lambda at: jobs[at].gpu_hours),
    ]
    if not places:
        return ()
    from gpudyno.api.jobs.review import reviews

    found = tuple(reviews([(jobs[at], raw_ids[at], folders[at]) for at in places], live=live))
    for at, review in zip(places, found, strict=True):
        if review and review.finding and jobs[at].cause not in ("run-failed", "time-limit"):
            jobs[at] = replace(jobs[at], cause=review.finding.code)
    return tuple(filter(None, found))


def _notes_on_accounting(found: Accounting) -> Iterator[str]:
    if found.unread:
        yield f"{counted(found.unread, 'line')} of the accounting could not be read, so jobs may be missing."
    if found.undated:
        yield f"The start of {counted(found.undated, 'job')} is not a time such as {_FORM}."
    if not found.jobs and found.has_usage:
        yield "The accounting has only the rows of steps. The rows of their jobs are needed too."
    if found.jobs and not any(job.request.gpus for job in found.jobs):
        yield "Slurm records a job's GPUs only if slurm.conf has AccountingStorageTRES=gres/gpu."


def _notes_on_evidence(
    jobs: Sequence[Job], release: tuple[int, ...], *, asked: bool, has_usage: bool
) -> Iterator[str]:
    sources = {job.evidence for job in jobs if job.gpus}
    if asked and sources and "prometheus" not in sources:
        dated = any(job.start for job in jobs)
        yield (
            "Prometheus has too little GPU load that is labelled with the number of any of these jobs."
            if dated
            else "Prometheus was not asked, as that needs the column Start or End."
        )
    if any(job.wasted_gpu_hours is None for job in jobs):
        if "slurm-peak" in sources:
            yield "Slurm records only the peak load, which cannot show light use. --prometheus gives means."
        elif not asked:
            yield (
                "To measure GPU load, give --prometheus, or let Slurm 23.02 or later record gres/gpuutil"
                + ("." if has_usage else " and save the steps with TRESUsageInTot (without sacct -X).")
            )
    if "slurm-peak" in sources and any(job.gpus > 1 and job.peak_utilisation == 0 for job in jobs):
        if not release:
            yield "If this Slurm is older than 24.05.1, a zero from a job with several GPUs proves nothing."
        elif release < ALL_GPUS_COUNTED_FROM:
            yield "This Slurm measures only one GPU of each step, so zeros from larger jobs do not count."
