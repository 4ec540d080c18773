"""The answers that the model gave about one image. An algorithm is a function of its seed and of these, so they
are a complete checkpoint. docs/runs.md gives the format."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....core.engine.noise import Noise
from ....core.engine.task import HeadStart
from ....core.storage import append_to, packed, unpacked

type Label = int | str
"""A class index, or the text that a label function gave. Text is numbered anew in each process."""

type Entry = tuple[float, Label]
"""A check of the point, and the answer."""

type Moment = tuple[int, int]
"""How many of its own queries a search has made, and how many audits since the last of them."""

CHECK_TOLERANCE = 2e-5  # wider than float32's rounding, and narrower than the margin of an audit


def same_point(check: float, other: float) -> bool:
    return abs(check - other) <= CHECK_TOLERANCE * abs(check)


class Journal:
    """The algorithm's own queries are found by their position. Audits depend on the budget, so they are found by
    their checks, and a longer run passes over those that it does not need.

    Args:
        owner: Names the run, the attack and the image.
        content: What has been written so far.
        file: Where to append. With None, new lines wait for `take_unsaved`.

    Attributes:
        paid: How many queries the model has answered for this image.
        head_start: Where the present search began, if it took over from another.
        clean_label: The first answer, which is about the original.
    """

    def __init__(self, owner: list[Any], content: bytes, file: Path | None) -> None:
        self._file, self._unsaved = file, bytearray()
        self._header: list[Any] | None = ["journal", *owner]
        self.paid = 0
        self.clean_label: Label | None = None
        self._begin(None)
        for line in _whole_lines(content):
            if line[0] == "journal" and line[1:] != owner:
                raise ValueError("it belongs to another run")
            # A damaged line leaves a gap, which is asked about again.
            with suppress(ValueError, TypeError, KeyError):
                self._apply(line)
        self.unused_audits = list(self._audits)

    @property
    def searched(self) -> int:
        """How many queries of a budget a replay is sure to cover."""
        return (self.head_start.queries if self.head_start else 0) + len(self.steps)

    def add_steps(self, position: int, entries: list[Entry]) -> None:
        self._write(["search", position, entries])

    def add_audits(self, entries: list[Entry]) -> None:
        self._write(["audit", entries])

    def add_noise(self, moment: Moment, noise: Noise) -> None:
        """What another image found out about the model, and when this one heard of it."""
        self._write(["noise", *moment, noise.value])

    def restart(self, head_start: HeadStart) -> None:
        points = {} if head_start.adversarial is None else {"point": head_start.adversarial}
        start = packed("start", points, history=head_start.history, certified=head_start.certified)
        self._write(["restart", head_start.queries, base64.b64encode(start).decode()])

    def take_audit(self, check: float) -> Label | None:
        for place, (stored, _) in enumerate(self.unused_audits):
            if same_point(check, stored):
                return self.unused_audits.pop(place)[1]
        return None

    def label_near(self, check: float) -> Label | None:
        """The latest answer about a point."""
        entries = reversed([*self.steps.values(), *self._audits])
        stored, label = min(entries, key=lambda entry: abs(entry[0] - check), default=(0.0, None))
        return label if same_point(check, stored) else None

    def take_unsaved(self) -> bytes:
        unsaved, self._unsaved = self._unsaved, bytearray()
        return bytes(unsaved)

    def _begin(self, head_start: HeadStart | None) -> None:
        self.head_start = head_start
        self.steps: dict[int, Entry] = {}
        self.noise: dict[Moment, Noise] = {}
        self._audits: list[Entry] = []
        self.unused_audits = []

    def _apply(self, line: list[Any]) -> None:
        match line:
            case ["journal", *_]:
                self._header = None
            case ["search", int(position), entries]:
                self.steps.update(enumerate([(float(check), label) for check, label in entries], position))
                self.paid += len(entries)
                if self.clean_label is None and position == 0:
                    self.clean_label = self.steps[0][1]
            case ["audit", entries]:
                self._audits += [(float(check), label) for check, label in entries]
                self.paid += len(entries)
            case ["noise", int(position), int(audits), noise]:
                self.noise[position, audits] = Noise(noise)
            case ["restart", int(queries), start]:
                points, fields = unpacked("the journal", "start", base64.b64decode(start))
                history = [(at, distance) for at, distance in fields["history"]]
                self._begin(HeadStart(queries, history, points.get("point"), fields["certified"]))
                self.paid = max(self.paid, queries)

    def _write(self, line: list[Any]) -> None:
        lines = [self._header, line] if self._header else [line]
        # Each line opens with the break, so that one which a kill cut short cannot spoil the next.
        content = "".join("\n" + _encode(each) for each in lines).encode()
        if self._file:
            append_to(self._file, content)
        else:
            self._unsaved += content
        for each in lines:
            self._apply(each)


_encode = json.JSONEncoder(separators=(",", ":")).encode


def _whole_lines(content: bytes) -> Iterator[list[Any]]:
    for text in content.splitlines():
        with suppress(ValueError):
            if isinstance(line := json.loads(text), list) and line:
                yield line
