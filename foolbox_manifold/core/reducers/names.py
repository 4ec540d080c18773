"""Reducers given as strings."""

import inspect
from collections.abc import Sequence

from ..registry import resolve
from .base import Reducer

ReducerLike = Reducer | str | Sequence[Reducer | str] | None


def as_reducers(given: ReducerLike) -> tuple[Reducer, ...]:
    if given is None:
        return ()
    return tuple(map(_as_reducer, given if isinstance(given, list | tuple) else [given]))


def _as_reducer(given: object) -> Reducer:
    if isinstance(given, str):
        name, _, text = (part.strip() for part in given.partition(":"))
        factory = resolve("reducer", name)
        arguments = [int(text) if text.isdecimal() else text] if text else []
        try:
            inspect.signature(factory).bind(*arguments)
        except TypeError as error:
            raise ValueError(f'reducer {given!r}: {error}; write NAME:VALUE, as in "bilinear:16"') from None
        given = factory(*arguments)
    if not isinstance(given, Reducer):
        raise TypeError(f'a reducer must be a Reducer, or a name such as "bilinear:16"; got {given!r}')
    return given
