"""One tuning: a probe of the user's command, the search, and the final."""

import msgspec

from gpudyno.diagnosis.engine import diagnose
from gpudyno.model.finding import Finding, Skipped
from gpudyno.model.report import Report
from gpudyno.model.tuning import Gain, Tuning
from gpudyno.tuning.request import Request
from gpudyno.tuning.search.climb import Climb
from gpudyno.tuning.search.final import PLANNED_PAIRS, final
from gpudyno.tuning.search.setting import Setting
from gpudyno.tuning.search.space import Settings
from gpudyno.tuning.trials.result import TrialResult
from gpudyno.tuning.trials.runner import Trials

SCRIPT = "launch.sh"
QUICK_S = 57.0  # with our own start and end, that is a minute
_QUICK_PAIRS = 3
_FINAL_SHARE = 0.6  # of what the probe left, at most
_HEADROOM = 1.08  # trials vary in length
_FEWEST_TRIALS = 7  # besides the baseline's, that a quick search takes time for on a large system too


class Tuner:
    def __init__(self, trials: Trials, request: Request) -> None:
        self._trials, self._app, self._goal, self._mps = trials, trials.app, request.goal, request.mps
        if request.goal == "cost":
            trials.score = lambda each, rate: rate / (each.cores + request.gpu_price * each.gpus * each.nodes)
        self._probe: TrialResult | None = None
        self._findings: tuple[Finding, ...] = ()
        self._climb: Climb[Setting] | None = None
        self._gain: Gain | None = None
        self._paired: list[int] = []  # the places of trials that count in the final though they came before

    def run(self) -> bool:
        """False if the probe left no time for anything else, so that a larger budget need not repeat it."""
        trials, app = self._trials, self._app
        self._probe = probe = trials.probe()
        explained = diagnose(Report(command="tune", runs=(probe.run,) if probe.run else ()))
        self._findings = explained.findings
        space = Settings(app, self._goal, self._mps, {finding.code for finding in self._findings})
        self._climb = Climb(space, trials, app.start, trials.score(app.start, probe.rate))
        most_s, slack_s = _FINAL_SHARE * trials.left_s, self._slack_s()
        trials.stage = "search"
        first_pair = self._try_advice(self._climb, explained)

        def reserve_s(leader: Setting) -> float:
            pair_s = _HEADROOM * (trials.seconds(app.own) + trials.seconds(leader))
            return pair_s * min(most_s // pair_s, _QUICK_PAIRS if slack_s else PLANNED_PAIRS)

        leader = self._climb.run(reserve_s, slack_s)
        if leader == app.own:  # so there is nothing yet to keep time for
            leader = self._climb.run(lambda best: 0.0 if best == app.own else reserve_s(best), slack_s)
        if leader != app.own:
            trials.stage = "final"
            earlier = [first_pair[leader]] if leader in first_pair and app.start == app.own else []
            self._gain = final(trials, app.own, leader, earlier, slack_s)
            app.won_by(self._gain.value if self._gain else 0.0)
            self._paired = [at for at, (e, _) in enumerate(trials.entries) if e.reading][: 2 * len(earlier)]
        return self._climb.exhausted or any(entry.stage != "probe" for entry, _ in trials.entries)

    def _slack_s(self) -> float:
        """What is left of the budget when a quick search should be over."""
        trials, app = self._trials, self._app
        if not app.context.quick:
            return 0.0
        needed_s = _QUICK_PAIRS * trials.seconds(app.own) + _FEWEST_TRIALS * trials.seconds(app.start)
        return max(trials.left_s + trials.spent_s - max(QUICK_S, needed_s), 0.0)

    def _try_advice(self, climb: Climb[Setting], explained: Report) -> dict[Setting, float]:
        """Try the next command of `explain`. No figure chose it, so it and the probe are a fair pair."""
        trials, app = self._trials, self._app
        fixes = [run.next.fix for run in explained.runs if run.next and self._goal == "speed"]
        advised = app.fit(app.advised(fixes[0])) if fixes else None
        if not advised or advised in (app.own, app.start) or trials.seconds(advised) > trials.left_s:
            return {}
        lead = climb.start_from(advised)
        return {} if lead is None else {advised: lead}

    @property
    def settings(self) -> dict[str, Setting]:
        """Those that the report offers, by their names in it."""
        own, leader = self._app.own, self._climb.leader if self._climb else self._app.own
        return {} if leader == own or self._trials.failure(leader) else {leader.against(own): leader}

    def report(self) -> Report:
        trials, app = self._trials, self._app
        leader = self._climb.leader if self._climb and self._climb.leader != app.own else None
        notes = list(app.notes)
        if leader and (failure := trials.failure(leader)):
            notes.append(
                f"The leader ({leader.against(app.own)}) was dropped, as a trial of it failed: {failure}"
            )
            leader = None
        launch = app.advice(leader) if leader else None
        if launch and leader and leader.copies > 1:
            path = trials.journal.folder / SCRIPT
            path.write_text(f"{launch}\n", "utf-8", "surrogateescape")
            path.chmod(0o700)
            notes.append(f"The script that starts the copies is also in {path}")
        checked = (
            [trials.energy_difference(reading) for reading in trials.readings(leader, "final")]
            if leader
            else []
        )
        tuning = Tuning(
            command=str(app.line(app.own)),
            goal=self._goal,
            unit=self._probe.unit if self._probe else None,
            trials=tuple(
                msgspec.structs.replace(trial, paired=bool(leader) and at in self._paired)
                for at, trial in enumerate(trials.records())
            ),
            leader=leader.against(app.own) if leader else None,
            launch=launch,
            gain=self._gain if leader else None,
            without=app.shortcut,
            energy_difference=max((each for each in checked if each is not None), default=None),
            exhausted=self._climb.exhausted if self._climb else None,
            seconds=round(trials.spent_s, 1),
            logs=str(trials.journal.folder),
            notes=tuple(notes),
        )
        unchecked = app.TOLERANCE and self._probe and not self._probe.energies
        return Report(
            command="tune",
            tuning=tuning,
            # What the tuner may not change itself, it passes on.
            findings=tuple(_of_command(each) for each in self._findings if each.changes != "nothing"),
            skipped=(Skipped(name="energy check", reason="the run prints no energies"),) if unchecked else (),
        )


def _of_command(finding: Finding) -> Finding:
    return msgspec.structs.replace(finding, source=None)
