"""The settings that the search may move to from a given one."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from gpudyno.model.tuning import Goal
from gpudyno.tuning.application import Application
from gpudyno.tuning.search.setting import Setting

# What to change first, for each cause that the first trial's log shows.
_KNOBS_FOR = {
    "gpu-unused": ("gpus",),
    "little-gpu-work": ("gpus",),
    "pme-on-cpu": ("pme", "tunepme"),
    "update-on-cpu": ("update", "resident"),
    "bonded-on-cpu": ("bonded",),
    "launch-bound": ("graphs",),
    "too-few-threads": ("threads",),
    "too-many-ranks": ("ranks",),
    "bad-affinity": ("pin", "affinity"),
    "frequent-search": ("nstlist",),
    "staged-communication": ("direct",),
    "communication-bound": ("gpus", "nodes", "ranks"),
    "pme-imbalance": ("npme", "pmepes", "tunepme"),
    "load-imbalance": ("ranks",),
}
_COPIES_OF_A_CARD = {True: (8, 4), False: (2, 1)}  # with MPS and without
# Places in the order of knobs. A quick search then turns three different ones, and a long search
# returns to a likely knob before it reaches the unlikely ones.
_NEXT_VALUE_WAITS = 3


def ladder(most: int) -> list[int]:
    """1, 2, 4 and so on, and the end itself."""
    return sorted({most, *(1 << power for power in range(most.bit_length()))} - {0})


@dataclass(frozen=True)
class Settings:
    app: Application
    goal: Goal
    mps: bool
    causes: Collection[str]

    def leaps(self) -> Iterator[Setting]:
        app = self.app
        if self.goal == "throughput":
            one = app.guess(1, min(app.gpus, 1))
            counts = [app.gpus * each for each in _COPIES_OF_A_CARD[self.mps]] if app.gpus else [self._cores]
            guesses = [self._copied(one, count) for count in counts]
        else:
            # Every count, as two GPUs can lose to one where four win.
            counts = sorted(ladder(app.gpus), key=lambda count: (count != 1, -count)) or [0]
            guesses = [app.guess(1, count) for count in counts]
            guesses += [app.guess(app.hardware.nodes, app.gpus)] if app.hardware.nodes > 1 else []
            guesses += [app.guess(1, 0)] if self.goal == "cost" else []
        return filter(None, map(app.fit, guesses))

    def steps(self, point: Setting) -> Iterator[tuple[str, Setting]]:
        moves = [(name, point.choose(**{name: value})) for name, value in self.app.choices(point)]
        moves += self._copies(point) if point.copies > 1 else self._layouts(point)
        first = {knob for code in self.causes for knob in _KNOBS_FOR.get(code, ())}
        order = {name: place for place, name in enumerate(self.app.KNOBS)}
        values: Counter[str] = Counter()
        ranks: dict[Setting, tuple[tuple[bool, bool, int], str]] = {}
        for name, setting in moves:
            if (fitted := self.app.fit(setting)) and fitted not in (point, self.app.own, *ranks):
                # A cause says nothing more once its knob has been turned.
                is_cause = name in first and point.option(name) == self.app.own.option(name)
                place = order.get(name, len(order)) + _NEXT_VALUE_WAITS * values[name]
                ranks[fitted] = (bool(point.gpus and not setting.gpus), not is_cause, place), name
                values[name] += 1
        for fitted, (_, name) in sorted(ranks.items(), key=lambda each: each[1][0]):
            yield f"{name}: {fitted.against(point)}", fitted

    @property
    def _cores(self) -> int:
        return len(self.app.hardware.cores)

    def _layouts(self, point: Setting) -> Iterator[tuple[str, Setting]]:
        room = self._cores // max(point.ranks_per_node, 1)
        for threads in dict.fromkeys((room, point.threads // 2, min(point.threads * 2, 2 * room))):
            yield "threads", replace(point, threads=threads)
        for ranks in (point.ranks * 2, point.ranks // 2):
            yield "ranks", replace(point, ranks=ranks, threads=max(point.cores // max(ranks, 1), 1))
            yield "ranks", replace(point, ranks=ranks)
        for gpus in _beside(point.gpus, [0, *ladder(self.app.gpus)]):
            yield "gpus", self._resized(point, point.nodes, gpus)
        for nodes in _beside(point.nodes, ladder(self.app.hardware.nodes)):
            yield "nodes", self._resized(point, nodes, point.gpus)

    def _resized(self, point: Setting, nodes: int, gpus: int) -> Setting:
        guess = self.app.guess(nodes, gpus)
        return replace(guess, options=point.options) if bool(gpus) == bool(point.gpus) else guess

    def _copies(self, point: Setting) -> Iterator[tuple[str, Setting]]:
        for copies in (point.copies * 2, point.copies // 2):
            if copies > 1 and not copies % max(self.app.gpus, 1):
                yield "copies", self._copied(point, copies)

    def _copied(self, point: Setting, copies: int) -> Setting:
        mps = self.mps and point.gpus > 0 and copies > self.app.gpus
        return replace(point, nodes=1, ranks=1, threads=max(self._cores // copies, 1), copies=copies, mps=mps)


def _beside(value: int, values: list[int]) -> list[int]:
    return [other for other in values if other > value][:1] + [other for other in values if other < value][
        -1:
    ]
