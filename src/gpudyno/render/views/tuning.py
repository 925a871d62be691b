"""A tuning's verdict and trials, or the plan of a tuning or a sweep."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean, median

from gpudyno.model.report import Report
from gpudyno.model.tuning import YOURS, Plan, Trial, Tuning
from gpudyno.model.units import counted, format_duration, format_number
from gpudyno.render.blocks import Bars, Block, Brief, Code, Detail, Heading, Lead, Paragraph, Table, Verdict

_ROWS_ON_ONE_SCREEN = 6
_COMPARED = "Tried (the first two ran alternately; the others are medians, and hosts drift)"
_MEDIANS = "Tried (medians; a host that drifts can make one look better)"
_BEST = {"speed": "faster", "cost": "cheaper", "throughput": "more productive"}


def blocks(report: Report) -> Iterator[Block]:
    tuning = report.tuning
    assert tuning
    if tuning.plan:
        yield from _plan(tuning, tuning.plan)
    elif tuning.goal:
        yield from _outcome(tuning, _BEST[tuning.goal], report.interrupted)
        yield from _settings(tuning)
    elif not report.scaling:
        yield Verdict("No size gave a figure.", "warning")
    yield from _script(report, tuning)
    yield from map(Paragraph, tuning.notes)
    if tuning.trials:
        resumed = sum(trial.resumed for trial in tuning.trials)
        earlier = f", {resumed} of them resumed" if resumed else ""
        took = f"{counted(len(tuning.trials), 'trial')} in {format_duration(tuning.seconds)}{earlier}"
        yield Paragraph(f"{took}. Their logs are in {tuning.logs}")
        yield Detail(Heading("Every trial, in order"))
        rows = [
            (
                t.stage,
                t.setting,
                f"{t.seconds:.1f}",
                format_number(t.rate) if t.rate else "-",
                t.failure or "",
            )
            for t in tuning.trials
        ]
        yield Detail(Table(("Stage", "Setting", "Seconds", tuning.unit or "Rate", ""), rows, "llrrl"))


def _script(report: Report, tuning: Tuning) -> Iterator[Block]:
    if script := tuning.script_for(tuning.leader):
        if tuning.gain and tuning.gain.proven:  # so the finding shows its text
            yield Paragraph(f"Your script is unchanged. The corrected one is saved as {script.file}")
        elif not tuning.gain or (tuning.gain.high or 0) >= 0:
            yield Paragraph(f"A script with that launch is saved as {script.file}")
    for study in report.scaling:
        size = study.curves[0].stop or study.best
        if (script := tuning.script_for(size)) and not study.curves[0].unsure:
            yield Paragraph(f"Your script is unchanged. This one, for {size}, is saved as {script.file}")
            yield Code(script.text)


def _plan(tuning: Tuning, plan: Plan) -> Iterator[Block]:
    hours = (("GPU-hours", plan.gpu_hours), ("core-hours", plan.core_hours))
    costs = ", ".join(f"{format_number(count, 2)} {name}" for name, count in hours if count)
    yield Verdict(f"This takes at most {format_duration(plan.seconds)}{f' ({costs})' if costs else ''}.")
    yield Code(tuning.command)
    yield from map(Paragraph, plan.risks)
    if plan.scripts:
        yield Paragraph(f"It submits {'; '.join(plan.settings)}. The first job's script:")
        yield Code(plan.scripts[0].rstrip())
        yield from (Detail(Code(script.rstrip())) for script in plan.scripts[1:])
    elif tuning.goal:
        yield Paragraph(
            f"A short trial of this command comes first. As far as its build and input allow, the search "
            f"then varies {', '.join(plan.settings)}. The best is measured alternately with your command."
        )
    else:
        yield Paragraph(
            "A short trial of this command comes first; then these, if its build and input allow:"
        )
        yield Table(("",), [(setting,) for setting in plan.settings])


def _outcome(tuning: Tuning, better: str, interrupted: bool) -> Iterator[Block]:
    gain = tuning.gain
    more = "The same command resumes." if interrupted else "A larger --budget would settle it."
    if gain and gain.proven:
        yours, tuned = (format_number(geometric_mean(rates)) for rates in tuning.final_rates)
        both = f", both without {tuning.without}" if tuning.without else ""
        yield Verdict(f"Found a {better} launch: {tuned} against {yours} {tuning.unit}{both}.", "good")
    elif not tuning.leader or (gain and gain.high is not None and gain.high < 0):
        others = len({trial.setting for trial in tuning.trials if trial.score}) - 1
        if others < 1:
            why = "no other setting can run here" if tuning.exhausted else "no other setting was measured"
            yield Verdict(f"Cannot tell: {why}. {'' if tuning.exhausted else more}".strip(), "warning")
        else:
            left = "" if tuning.exhausted else " The search was not over when it had to stop."
            yield Verdict(
                f"Keep your command: {counted(others, 'other setting')} did no better.{left}", "good"
            )
    else:
        yield _unproven(tuning, better, more)
        yield Paragraph(f"That launch ({tuning.leader}) was:")
        yield Code(tuning.launch or "")


def _unproven(tuning: Tuning, better: str, more: str) -> Verdict:
    gain = tuning.gain
    if not gain or gain.pairs < 2:
        return Verdict(f"Cannot tell: another launch looked {better}, but is unconfirmed. {more}", "warning")
    if gain.vague:
        yours, other = (f"{format_number(min(r))} to {format_number(max(r))}" for r in tuning.final_rates)
        seen = f"In {gain.pairs} pairs, yours gave {yours} {tuning.unit}, and another launch {other}."
        return Verdict(f"Cannot tell: the trials were too few or too noisy. {seen} {more}", "warning")
    measured = f"measured {gain.value:+.0%} ({gain.interval})"
    if gain.tied:
        return Verdict(f"A tie, so keep your command: the best other launch {measured}.")
    return Verdict(f"Cannot tell: another launch {measured}, which noise could explain. {more}", "warning")


def _settings(tuning: Tuning) -> Iterator[Block]:
    by_setting: dict[str, list[Trial]] = {}
    for trial in tuning.trials:
        by_setting.setdefault(trial.setting, []).append(trial)
    good = {name: found for name, trials in by_setting.items() if (found := [t for t in trials if t.score])}
    figures = {name: (len(found), median(t.rate or 0 for t in found)) for name, found in good.items()}
    if compared := bool(tuning.gain and tuning.leader):
        for name, rates in zip((YOURS, tuning.leader or ""), tuning.final_rates, strict=True):
            figures[name] = len(rates), geometric_mean(rates)
    marked = [name for name in (tuning.leader, YOURS) if name in good]
    ranked = sorted(good, key=lambda name: -median(trial.score or 0 for trial in good[name]))
    ranked = [*marked, *(name for name in ranked if name not in marked)]
    mark = "winner" if tuning.gain and tuning.gain.proven else "unproven"
    labels = [f"{mark}: {name}" if name == tuning.leader else name for name in ranked]
    rows = [
        (label, str(figures[name][0]), format_number(figures[name][1]))
        for label, name in zip(labels, ranked, strict=True)
    ]
    columns = ("Setting", "Trials", tuning.unit or "")
    if rows:
        yield Heading(_COMPARED if compared else _MEDIANS)
        yield Brief(Table(columns, rows[:_ROWS_ON_ONE_SCREEN]))
        yield Detail(Table(columns, rows))
        groups = dict.fromkeys(ranked, "other settings") | {tuning.leader: mark, YOURS: YOURS}
        series: dict[str, Sequence[float | None]] = {
            group: [figures[name][1] if groups[name] == group else None for name in ranked]
            for group in dict.fromkeys(groups[name] for name in ranked)
        }
        yield Lead(Bars("Settings tried", labels, series, columns[2]))
    failed = [trials[-1] for name, trials in by_setting.items() if name not in good]
    hidden = [
        counted(count, noun)
        for count, noun in (
            (len(rows) - _ROWS_ON_ONE_SCREEN, "worse setting"),
            (len(failed), "failed setting"),
        )
        if count > 0
    ]
    if hidden:
        yield Brief(Paragraph(f"-v shows {' and '.join(hidden)}."))
