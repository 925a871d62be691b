"""What a page is made of, in any format. All strings are plain text: the formats escape them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct  # dataclasses take far longer to define, and every command starts with these

from gpudyno.model.finding import Severity

Tone = Literal["good", "warning", "error", "neutral"]
Point = tuple[float, float]

_EVIDENCE_ON_ONE_SCREEN = 3


class Block(Struct, frozen=True):
    pass


class Verdict(Block, frozen=True):
    """Moved to the top of the page."""

    text: str
    tone: Tone = "neutral"


class Heading(Block, frozen=True):
    text: str


class Paragraph(Block, frozen=True):
    text: str


class Code(Block, frozen=True):
    """Never wrapped, so that it can be pasted."""

    text: str


class Table(Block, frozen=True):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str = ""  # "l" or "r" for each column; columns past its end are right-aligned

    def is_left(self, column: int) -> bool:
        return (self.align or "l")[column : column + 1] == "l"


class Advice(Block, frozen=True):
    """A finding."""

    severity: Severity
    heading: str
    text: str
    evidence: Sequence[str]
    label: str  # leads to `words` and `code`
    words: str  # what to do
    code: str  # what to paste
    gain: str = ""

    @property
    def prose(self) -> str:
        return f"{self.text} {self.gain}".strip()

    def shown_evidence(self, *, verbose: bool) -> Sequence[str]:
        return self.evidence[: None if verbose else _EVIDENCE_ON_ONE_SCREEN]


class Lead(Block, frozen=True):
    """Moved to just under the verdicts."""

    block: Block


class Detail(Block, frozen=True):
    """Left out of text and Markdown unless they are verbose, and folded away in HTML."""

    block: Block


class Unfolded(Detail, frozen=True):
    """A detail that HTML shows at once."""


class Aside(Detail, frozen=True):
    """A picture that is not about the verdict, so it is never moved up."""


class Brief(Block, frozen=True):
    """Stands in for details wherever they are left out or folded away."""

    block: Block


class Chart(Block, frozen=True):
    """Drawn in HTML only, so its figures belong in a table too."""

    title: str


class Bars(Chart, frozen=True):
    labels: Sequence[str]
    series: dict[str, Sequence[float | None]]
    axis: str
    stacked: bool = False
    reference: float | None = None


class Series(Struct, frozen=True):
    label: str
    points: Sequence[Point]
    style: Literal["line", "dots", "ideal"] = "line"
    names: Sequence[str] = ()  # one for each point


class Lines(Chart, frozen=True):
    series: Sequence[Series]
    x_axis: str
    y_axis: str
    log_x: bool = False
    log_y: bool = False


class Matrix(Chart, frozen=True):
    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float | None]]
    unit: str


class Cell(Struct, frozen=True):
    text: str
    speed: float | None = None  # over the usual one
    failed: bool = False


class HeatMap(Chart, frozen=True):
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[Cell]]


class Timeline(Chart, frozen=True):
    bars: Sequence[tuple[str, str, float, float]]  # lane, kind, start and length
    kinds: Sequence[str]  # in the order of their colours
    axis: str


class Tree(Block, frozen=True):
    label: str
    children: Sequence["Tree"] = ()


def unwrapped(block: Block) -> Block:
    return unwrapped(block.block) if isinstance(block, Detail | Brief | Lead) else block


def aside(blocks: Iterable[Block]) -> Iterator[Block]:
    return (Aside(unwrapped(block)) if isinstance(unwrapped(block), Chart) else block for block in blocks)


def in_detail(blocks: Iterable[Block]) -> Iterator[Block]:
    """All of a view as detail, without what only stands in for its own details."""
    return (Detail(unwrapped(block)) for block in blocks if not isinstance(block, Brief))
