"""Lets the public functions take paths and lists as people write them in Python."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from gpudyno.model.errors import GpudynoError

File = str | os.PathLike[str]

_P = ParamSpec("_P")
_R = TypeVar("_R")


def flattened(items: Iterable[Any]) -> Iterator[Any]:
    """The items, with each list, set or generator among them replaced by what it holds."""
    for item in items:
        if isinstance(item, Iterable) and not isinstance(item, str | bytes) and not hasattr(item, "read"):
            yield from flattened(item)
        else:
            yield item


def listed(given: Any) -> tuple[Any, ...]:
    """One item, such as a string, stands for a list of it."""
    return () if given is None else tuple(flattened([given]))


def expanded(value: Any) -> Any:
    """A path with the home folder in place of `~`, or a tuple of such paths. Anything else stays as it is."""
    if isinstance(value, list | tuple | set | Iterator) and not hasattr(value, "read"):
        return tuple(map(expanded, flattened(value)))
    if value == "":
        raise GpudynoError("an empty string names no file")
    if isinstance(value, str | os.PathLike) and os.fspath(value).startswith("~"):
        return value if os.path.lexists(value) else os.path.expanduser(value)  # noqa: PTH111
    return value


def _one_path(name: str, given: Any) -> Any:
    if not isinstance(paths := expanded(given), tuple):
        return paths
    if len(paths) != 1:
        raise GpudynoError(f"{name} takes one path, and this list has {len(paths):,}")
    return paths[0]


def takes_paths(*names: str) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Each named argument of the function is one path, which may start with `~` or stand in a list."""

    def decorate(function: Callable[_P, _R]) -> Callable[_P, _R]:
        positional = function.__code__.co_varnames[: function.__code__.co_argcount]

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> _R:
            given = [
                _one_path(name, arg) if name in names else arg
                for name, arg in zip(positional, args, strict=False)
            ]
            named = {
                name: _one_path(name, value) if name in names else value for name, value in kwargs.items()
            }
            return function(*given, *args[len(given) :], **named)

        return call

    return decorate
