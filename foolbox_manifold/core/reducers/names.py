"""Reducers given as strings."""

import inspect
from collections.abc import Sequence

from ..devices import Device
from ..registry import resolve
from .base import Reducer

type ReducerLike = Reducer | str | Sequence[Reducer | str] | None


def as_reducers(given: ReducerLike, device: Device = None) -> tuple[Reducer, ...]:
    """`device` is for the named reducers that take one, such as surrogates."""
    if given is None:
        return ()
    return tuple(_as_reducer(one, device) for one in (given if isinstance(given, list | tuple) else [given]))


def _as_reducer(given: object, device: Device) -> Reducer:
    if isinstance(given, str):
        name, _, text = (part.strip() for part in given.partition(":"))
        factory = resolve("reducer", name)
        arguments = [int(text) if text.isdecimal() else text] if text else []
        signature = inspect.signature(factory)
        try:
            signature.bind(*arguments)
        except TypeError as error:
            raise ValueError(f'reducer {given!r}: {error}; write NAME:VALUE, as in "bilinear:16"') from None
        given = factory(*arguments, **{"device": device} if "device" in signature.parameters else {})
    if not isinstance(given, Reducer):
        raise TypeError(f'a reducer must be a Reducer, or a name such as "bilinear:16"; got {given!r:.80}')
    return given
