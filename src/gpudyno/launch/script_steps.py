"""What a script's text alone tells of its commands: which start jobs, how often, and with which options."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Self

from gpudyno.launch.launchers import find_launch, program_name
from gpudyno.launch.shell import Simple, Span, line_number, syntax_of
from gpudyno.model.app import APPS, spec
from gpudyno.model.errors import GpudynoError

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.DOTALL)
_ONLY_NAMES_ONE = re.compile(
    r"(echo|printf|module|ml|spack|conda|source|\.|export|which|type|command -v|cd|pushd|cp|mv|rm|ln|ls|mkdir"
    r"|rsync|tar|cat|chmod|grep|\[\[?|sbatch|qsub) |.* (-h|--?help|--?version) $"
)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
LONGEST_VALUE = 4096
_PIPELINE = re.compile(r"(?:\\\n|\|&|\|(?!\|)\s*|[^;&|)\n])*")
_DECLARES = ("export", "local", "declare", "readonly")
# Quotes make one word of any variable but an array.
_LIST = re.compile(r'\$\{?(\w+|[@*])(?:\[[@*]\]|:?[-=].*)?\}?|"\$\{?(?:(\w+)\[@\]|@)\}?"')
_DEEPEST = 2  # of variables within variables
_LITERAL = re.compile(r"""["'(]?[\w\s+=,.:/@%${}-]*["')]?""")


class Steps:
    def __init__(self, text: str) -> None:
        self.text, self.syntax = text, syntax_of(text)
        self._held = cache(self._words_in)

    @classmethod
    def readable(cls, text: str) -> Self:
        """Bash too runs a script up to a quote that is never closed, as in the prose after a paste."""
        while True:
            try:
                return cls(text)
            except GpudynoError as error:
                number = int(re.findall(r"line (\d+)", str(error))[0])
                text = "".join(f"{line}\n" for line in text.split("\n")[: number - 1])

    @cached_property
    def launches(self) -> list[Simple]:
        """The commands that start an application, ranks, or a script that may do so."""
        starts = re.compile("|".join([r".*\.sh", *(spec(app).program for app in APPS)])).fullmatch
        return [
            command
            for command in self.syntax.commands
            if not _ONLY_NAMES_ONE.match(f"{command.text} ")
            if (words := self.expanded([w.text for w in command.words if not _ASSIGNMENT.match(w.text)]))
            if find_launch(words) or any(map(starts, map(program_name, words)))
        ]

    def launches_of(self, app: str) -> list[Simple]:
        is_program = re.compile(spec(app).program).fullmatch
        return [
            command
            for command in self.launches
            if any(is_program(program_name(word)) for word in self.expanded(words_of(command)))
        ]

    def pipeline(self, command: Simple) -> str:
        """The text from the command on, with its redirections and the commands that it pipes into."""
        start = command.words[0].start
        end = _PIPELINE.match(self._keywords, start)
        return self.text[start : end.end() if end else start].replace("\\\n", " ")

    def resolved(self, command: Simple) -> list[str]:
        """Its words without quotes, and with the value of each variable that has only one there."""
        text = self._filled(command.text, command.words[0].start, _DEEPEST)
        words = self.expanded(re.findall(r"(?:\$\([^)]*\)|\S)+", text))
        return [re.sub("[\"']", "", word) for word in words]

    def _filled(self, text: str, at: int, depth: int) -> str:
        def value(use: re.Match[str]) -> str:
            earlier = [each for each in self._assignments.get(use[1] or use[2], ()) if each[0] < at]
            if not earlier or depth < 0:
                return use[0]
            (start, held), blocks = earlier[-1], self.blocks(at)
            outer = self.blocks(start)
            in_order = all(block.text in ("if", "case") for block in blocks)
            sure = in_order and blocks[: len(outer)] == outer and self.stands_alone(start)
            is_known = sure and _is_literal(held)
            return self._filled(" ".join(_split(held)), start, depth - 1) if is_known else use[0]

        return _VARIABLE.sub(value, text)[:LONGEST_VALUE]

    def line(self, command: Simple) -> int:
        return line_number(self.text, command.words[0].start)

    def blocks(self, at: int) -> list[Span]:
        """The branches, loops and functions that are open there, the outermost first."""
        return self._nesting[bisect(self._nesting, at, key=lambda change: change[0]) - 1][1]

    @cached_property
    def _nesting(self) -> list[tuple[int, list[Span]]]:
        """The open blocks from each keyword on."""
        changes: list[tuple[int, list[Span]]] = [(0, [])]
        function = ""
        for word in re.finditer(r"[\w:.-]+|[{}]", self._keywords):
            opened = changes[-1][1]
            if word[0] in ("if", "case", "do", "{"):
                changes.append((word.end(), [*opened, Span(*word.span(), function or word[0])]))
            elif word[0] in ("fi", "esac", "done", "}"):
                changes.append((word.end(), opened[:-1]))
            function = word[0] if word[0] in self.syntax.functions else ""
        return changes

    def repeats(self, command: Simple, callers: Sequence[str] = ()) -> bool:
        for _, _, block in self.blocks(command.words[0].start):
            calls = [each for each in self.syntax.commands if each.words[0].text == block]
            if (
                block in ("do", *callers)
                or calls[1:]
                or (calls and self.repeats(calls[0], [*callers, block]))
            ):
                return True
        return False

    def subshells(self, at: int) -> tuple[int, ...]:
        """Where those begin that are open there."""
        opened: list[int] = []
        for mark in re.finditer("[()]", self._keywords[:at]):
            opened = [*opened, mark.start()] if mark[0] == "(" else opened[:-1]
        return tuple(opened)

    def stands_alone(self, at: int) -> bool:
        """Whether a command that starts there begins its line, and hangs on no && or pipe."""
        begins = re.fullmatch(r"\s*(time\s+)?", self.text[:at].rpartition("\n")[2])
        return bool(begins) and not re.search(r"(&&|\||\\)\s*(time\s*)?\Z", self._keywords[:at][-1000:])

    def expanded(self, words: Sequence[str], within: tuple[str, ...] = ()) -> list[str]:
        """With all that the script may put into each variable that holds options or a launcher."""
        return [each for word in words for each in self._held(_list_name(word), within) or [word]]

    def _words_in(self, name: str, within: tuple[str, ...]) -> list[str]:
        """Empty if the variable holds only one plain word at a time."""
        if name in within or within[_DEEPEST:] or not (values := self._assignments.get(name)):
            return []
        held = self.expanded([each for _, value in values for each in _split(value)], (*within, name))
        is_list = held[len(values) :] or find_launch(held) or any(each[0] in "-+" for each in held)
        return held if is_list else []

    def spelt_out(self, word: str) -> list[str] | None:
        """The words of a variable, if it has the same ones whenever the script runs."""
        match self._assignments.get(_list_name(word)):
            case [(at, value)] if _is_literal(value):
                return _split(value) if self.stands_alone(at) and not self.blocks(at) else None
        return None

    def is_set_elsewhere(self, word: str) -> bool:
        """Whether the word may hold options that the script does not show."""
        values = [value for _, value in self._assignments.get(_list_name(word), ())]
        unseen = not values or any(re.search("[$`]", value) for value in values)
        return bool(_LIST.fullmatch(word) and unseen) or word.startswith(("$(", "`"))

    @cached_property
    def _assignments(self) -> dict[str, list[tuple[int, str]]]:
        found: dict[str, list[tuple[int, str]]] = {}
        for command in self.syntax.commands:
            for name, value in assigned(command):
                found.setdefault(name, []).append((command.words[0].start, value))
        return found

    @cached_property
    def _keywords(self) -> str:
        """The text with a filler for all but its keywords, operators and names of functions."""
        letters, syntax = list(self.text), self.syntax
        words = (word for command in syntax.commands for word in command.words)
        for start, end, _ in (*words, *syntax.heads, *syntax.redirections):
            letters[start:end] = "~" * (end - start)
        return re.sub(r"#.*", lambda comment: " " * len(comment[0]), "".join(letters))


def words_of(command: Simple) -> list[str]:
    return [word.text for word in command.words]


def _is_literal(value: str) -> bool:
    """A default, as in ${1:-a b}, may be outranked by any words, unless it is a number."""
    return bool(_LITERAL.fullmatch(value)) and not re.match(r"'.*\$|.*\$\{\w+:?[-=](?!\d+\})", value)


def assigned(command: Simple) -> Iterator[tuple[str, ...]]:
    matches = [_ASSIGNMENT.fullmatch(word.text) for word in command.words]
    if command.words[0].text in _DECLARES or all(matches):
        yield from (match.groups() for match in matches if match)


def _list_name(word: str) -> str:
    match = _LIST.fullmatch(word)
    return (match[1] or match[2] or "") if match else ""


def _split(value: str) -> list[str]:
    return value.replace("\\\n", " ").strip("\"'()").split()
