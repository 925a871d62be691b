"""Finds the simple commands of a shell script, wherever they stand in its branches, loops and functions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gpudyno.model.errors import GpudynoError

_GAP = re.compile(r"(?:[ \t]|\\\n)*(?:#.*)?")
_REDIRECTION = re.compile(r"(\d*(?:<<<|<<-?|>>|[<>]&|>\||<>|[<>](?!\())|&>>?)(?:[ \t]|\\\n)*")
_OPERATOR = re.compile(r";;&?|;&|&&|\|\||\|&|\([ \t]*\)|\((?!\()|[;&|)\n]")
_PLAIN = re.compile(r"""[^\s;&|<>()\\'"`$]+""")
_SPECIAL = re.compile(r"""[\\'"`$(){}]|(?<=\s)#""")
SHELLS = r"(ba|da|k|z)?sh"
_TIME = ("time", "-p")
_TIME_PROGRAM = re.compile(r"time[ \t]+-(?!p\s)")  # the keyword has no other option
_OPENERS = ("if", "then", "else", "elif", "do", "while", "until", "{", "!", *_TIME)
_CLOSERS = ("fi", "done", "esac", "}")
_HEADS = ("for", "select", "case", "function")
_DEEPEST = 50


class Span(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class Simple:
    """A command without the keywords before it. Its words keep their quotes and variables."""

    words: list[Span] = field(default_factory=list)
    stdin: Span | None = None  # the word after <
    timed: bool = False  # it follows `time`, which is a keyword in bash and a program in dash

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


@dataclass
class Syntax:
    commands: list[Simple] = field(default_factory=list)
    heads: list[Span] = field(default_factory=list)  # the words of for, case and patterns
    redirections: list[Span] = field(default_factory=list)  # with the bodies of here-documents
    concurrent: list[Span] = field(default_factory=list)  # the operators | and &
    timers: list[Span] = field(default_factory=list)  # the words of `time -p`
    functions: set[str] = field(default_factory=set)


def syntax_of(text: str) -> Syntax:
    found, command = Syntax(), Simple()
    head, in_pattern, in_test, closed = "", False, False, False
    for kind, token, target in _tokens(text):
        if in_test:
            command.words.append(token)
            in_test = token.text != "]]"
        elif kind == "redirection":
            is_input = re.match(r"0?<(?![<&>])", token.text)
            command.stdin = target if is_input else command.stdin
            reads = closed or any(word.text in ("read", "mapfile", "readarray") for word in command.words)
            if not (reads and is_input):  # as a loop does with a list in a file
                found.redirections.append(token)
        elif kind == "operator":
            if re.fullmatch(r"\(\s*\)", token.text) and command.words:
                found.functions.add(command.words[0].text)
            elif command.words:
                found.commands.append(command)
            found.concurrent += [token] if token.text in ("|", "|&", "&") and not in_pattern else []
            in_pattern = token.text.startswith((";;", ";&")) or (in_pattern and token.text != ")")
            command, head, closed = Simple(), head if head == "case" else "", token.text == ")"
        elif head == "function":
            found.functions.add(token.text)
            head = ""
        elif head or (in_pattern and token.text != "esac"):
            found.heads.append(token)
            if (head, token.text) == ("case", "in"):
                head, in_pattern = "", True
        elif not command.words and _is_keyword(text, token):
            command.timed = token.text in _TIME
            found.timers += [token] * command.timed
            head, in_pattern, closed = token.text * (token.text in _HEADS), False, token.text in _CLOSERS
        else:
            in_test = not command.words and token.text == "[["
            command.words.append(token)
    return found


def line_number(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1


def _is_keyword(text: str, word: Span) -> bool:
    return word.text in (*_OPENERS, *_CLOSERS, *_HEADS) and not _TIME_PROGRAM.match(text, word.start)


def _tokens(text: str) -> Iterator[tuple[str, Span, Span | None]]:
    """Words, operators, and redirections with their targets. The text ends with a newline."""
    at, documents = 0, []
    while (at := _skip_gap(text, at)) < len(text):
        if redirection := _REDIRECTION.match(text, at):
            end = _word_end(text, redirection.end())
            target = Span(redirection.end(), end, text[redirection.end() : end])
            documents += (
                [re.sub(r"""['"\\]""", "", target.text)] if re.fullmatch(r"\d*<<-?", redirection[1]) else []
            )
            yield "redirection", Span(at, end, text[at:end]), target
        elif operator := _OPERATOR.match(text, at):
            end = operator.end()
            yield "operator", Span(at, end, operator[0]), None
            while operator[0] == "\n" and documents:
                last = re.compile(rf"^\t*{re.escape(documents.pop(0))}\n", re.MULTILINE).search(text, end)
                if not last:
                    raise GpudynoError(f"the here-document of line {line_number(text, at)} is never closed")
                yield "redirection", Span(end, last.end(), ""), None
                end = last.end()
        else:
            end = max(_word_end(text, at), at + 1)
            yield "word", Span(at, end, text[at:end]), None
        at = end


def _skip_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _word_end(text: str, start: int) -> int:
    at = start
    while at < len(text):
        if plain := _PLAIN.match(text, at):
            at = plain.end()
        elif text.startswith(("<(", ">("), at):
            at = _closed(text, at + 1)
        elif text[at] in "\\'\"`$" or (text[at] == "(" and (at == start or text[at - 1] == "=")):
            if text.startswith("\\\n", at) and text[at + 2 : at + 3].isspace():
                break
            at = _closed(text, at)
        else:
            break
    return at


def _closed(text: str, start: int, depth: int = 0) -> int:
    """Just after the quotation, substitution or parenthesis that opens at `start`."""
    if text[start] == "\\":
        return start + 2
    if text[start] == "#":
        return text.index("\n", start)
    if text[start] == "$":
        return _closed(text, start + 1, depth) if text.startswith(("(", "{"), start + 1) else start + 1
    closer = {"(": ")", "{": "}"}.get(text[start], text[start])
    nested = {"'": "", "`": "\\", '"': "\\`$", ")": "\\`$'\"(#", "}": "\\`$'\""}[closer]
    at = start + 1
    while depth < _DEEPEST and (special := _SPECIAL.search(text, at)):
        if special[0] == closer:
            return special.end()
        at = _closed(text, special.start(), depth + 1) if special[0] in nested else special.end()
    raise GpudynoError(f"the {text[start]} on line {line_number(text, start)} is never closed")
