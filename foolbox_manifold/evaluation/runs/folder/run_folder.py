"""The files of one evaluation. docs/runs.md gives their format."""

import json
import platform
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor
from xxhash import xxh3_64_hexdigest

from ....core.storage import NewerFormatError, PathLike, packed, stamped, unpacked, unstamped
from ..epsilons import default_epsilons
from .journal import Journal
from .records import Findings, Record, blank_record, from_format_1
from .store import DiskStore, Store

# These two are rows of the figures, so no attack may take their names.
WORST_CASE = "worst case"
WHITE_BOX = "white box"
MANIFEST, CHECKS = "run.json", "checks.journal"
PACKAGES = ("foolbox-manifold", "foolbox", "adversarial-robustness-toolbox", "torch", "numpy")
SAMPLED_ORIGINALS = 48


def installed_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}}


@dataclass
class Manifest:
    """The content of run.json.

    Attributes:
        settings: Those of the latest call, whose attacks and budgets the figures are about.
        attacks: Every attack that the folder holds, in the order that numbers their folders.
        budgets: Every budget at which adversarials have been asked for.
        setup: What the checks before the first run found out, so that no later one asks again.
        finished: Whether the latest call ran to its end.
        format_1: The settings that mark this run's records of format 1, which carry no `run`.
    """

    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=installed_versions)
    run: str = field(default_factory=lambda: uuid.uuid4().hex)
    attacks: list[dict[str, Any]] = field(default_factory=list)
    budgets: list[int] = field(default_factory=list)
    setup: dict[str, Any] | None = None
    finished: bool = False
    format_1: dict[str, Any] | None = None

    @classmethod
    def read(cls, store: Store) -> Manifest | None:
        if (content := store.read(MANIFEST)) is None:
            return None
        fields = unstamped(f"{store.path}/{MANIFEST}", "run", content)
        if fields.pop("format_version") > 1:
            return cls(**fields)
        old = fields["settings"]
        attacks = [
            attack | {"algorithm": attack["algorithm"].replace("Foreign(", "StockAttack("), "scheduled": False}
            for attack in old.pop("attacks")
        ]
        added = dict.fromkeys(["targets", "targets_digest", "total_queries", "white_box"])
        epsilons = default_epsilons(old["norm"], old["bounds"], old["shape"])
        settings = old | added | {"attacks": attacks, "epsilons": epsilons}
        return cls(settings, fields["versions"], attacks=attacks, budgets=old["budgets"], finished=True, format_1=old)


class RunFolder:
    """A damaged record reads as a missing one, so it is redone. One from another run is refused."""

    def __init__(self, store: Store, manifest: Manifest) -> None:
        self._store, self.manifest = store, manifest

    @classmethod
    def open(cls, path: PathLike) -> RunFolder:
        """For reading, in any format. It changes nothing."""
        store = DiskStore(Path(path))
        if not store.path.is_dir() or (manifest := Manifest.read(store)) is None:
            raise FileNotFoundError(f"there is no run at {path}; a run folder holds {MANIFEST}")
        return cls(store, manifest)

    @property
    def path(self) -> Path | None:
        return self._store.path

    @property
    def settings(self) -> dict[str, Any]:
        return self.manifest.settings

    @property
    def versions(self) -> dict[str, str]:
        return self.manifest.versions

    @property
    def finished(self) -> bool:
        return self.manifest.finished

    @property
    def checks(self) -> int:
        """How many inputs the model was shown outside the attacks."""
        return len(self._store.read(CHECKS) or b"")

    @property
    def spent(self) -> int:
        """Every input that the model was shown."""
        indices = range(self.settings["images"])
        return self.checks + sum(self.paid(attack["name"], i) for attack in self.manifest.attacks for i in indices)

    @property
    def sampled(self) -> list[int]:
        """The images whose originals are kept, for the gallery."""
        return [index for index in self._spread() if self._store.read(_original(index))]

    def save_manifest(self) -> None:
        self.write(MANIFEST, _as_json("run", asdict(self.manifest)))

    def write(self, name: str, content: bytes) -> None:
        self._store.write(name, content)

    def export(self, name: str) -> Path:
        """A path to the file that lasts, also where the run has no folder."""
        return self._store.export(name)

    def copy_to(self, path: PathLike) -> None:
        copy = DiskStore(Path(path))
        if copy.path.exists() and any(copy.path.iterdir()):
            raise FileExistsError(f"{path} is not empty; choose a new folder")
        for name in self._store.names():
            copy.write(name, self._store.read(name) or b"")

    def count_checks(self, queries: int) -> None:
        self._store.append(CHECKS, b"." * queries)

    def keep_originals(self, original_of: Callable[[int], Tensor]) -> None:
        for index in set(self._spread()) - set(self.sampled):
            self.write(_original(index), packed("original", {"image": original_of(index)}))

    def original(self, index: int) -> Tensor | None:
        return self._tensors(_original(index), "original").get("image")

    def record(self, attack: str, index: int) -> Record:
        """A blank one for an image that the run has not reached."""
        name = self._name(attack, index, "json")
        try:
            record = unstamped(f"{self.path}/{name}", "image", self._store.read(name) or b"")
            if record["format_version"] == 1:
                record = from_format_1(record)
            elif record.pop("digest") != _digest(record):
                return blank_record(index)
            is_ours = self._is_ours(record, attack, index)
        except NewerFormatError:
            raise
        except ValueError, TypeError, KeyError:
            return blank_record(index)
        if not is_ours:
            raise self._stranger(name)
        return record

    def records(self, attack: str) -> Iterator[Record]:
        return (self.record(attack, index) for index in range(self.settings["images"]))

    def adversarials(self, attack: str, record: Record) -> dict[int, Tensor]:
        """By budget. There are none where the file is damaged, or is not the one that the record was written with."""
        name = self._name(attack, record["index"], "safetensors")
        tensors = self._tensors(name, "adversarials", record.get("adversarials_digest"))
        return {int(budget): point for budget, point in tensors.items()}

    def adversarial(self, attack: str, index: int, budget: int) -> Tensor | None:
        record = self.record(attack, index)
        kept = self.adversarials(attack, record)
        return kept[max(kept)] if kept and budget >= record["queries"] else kept.get(budget)

    def journal(self, attack: str, index: int, *, writes_itself: bool = False) -> Journal:
        name = self._name(attack, index, "journal")
        file = self.path / name if writes_itself and self.path else None
        try:
            return Journal([self.manifest.run, attack, index], self._store.read(name) or b"", file)
        except ValueError as error:
            raise self._stranger(name) from error

    def paid(self, attack: str, index: int) -> int:
        return self.journal(attack, index).paid or int(self.record(attack, index)["queries"])

    def extend_journal(self, findings: Findings) -> None:
        if findings.journal:
            self._store.append(self._name(findings.attack, findings.index, "journal"), findings.journal)

    def store(self, findings: Findings) -> None:
        """The record comes last, and vouches for the rest."""
        attack, index = findings.attack, findings.index
        points = packed("adversarials", {str(budget): point for budget, point in findings.adversarials.items()})
        self.write(self._name(attack, index, "safetensors"), points)
        if findings.png:
            self.write(self._name(attack, index, "png"), findings.png)
        else:
            self._store.remove(self._name(attack, index, "png"))
        context = {
            "run": self.manifest.run,
            "adversarials_digest": xxh3_64_hexdigest(points),
            "attack": next((each for each in self.manifest.attacks if each["name"] == attack), {"name": attack}),
            "settings": {key: value for key, value in self.settings.items() if key != "attacks"},
            "versions": self.versions,
        }
        record = findings.record | context
        self.write(self._name(attack, index, "json"), _as_json("image", record | {"digest": _digest(record)}))

    def _is_ours(self, record: Record, attack: str, index: int) -> bool:
        if (record["attack"]["name"], record["index"]) != (attack, index):
            return False
        if record["format_version"] > 1:
            return bool(record["run"] == self.manifest.run)
        stored = next(each for each in self.manifest.attacks if each["name"] == attack)
        same_attack = all(record["attack"][key] == stored[key] for key in ("seed", "levels", "reducers"))
        return same_attack and record["settings"] == self.manifest.format_1

    def _stranger(self, name: str) -> ValueError:
        return ValueError(f"{self.path}/{name} belongs to another run; remove it, or choose another folder")

    def _tensors(self, name: str, kind: str, digest: str | None = None) -> dict[str, Tensor]:
        content = self._store.read(name)
        with suppress(ValueError):
            if content and digest in (None, xxh3_64_hexdigest(content)):
                return unpacked(name, kind, content)[0]
        return {}

    def _spread(self) -> list[int]:
        return sorted(set(np.linspace(0, self.settings["images"] - 1, SAMPLED_ORIGINALS, dtype=int).tolist()))

    def _name(self, attack: str, index: int, suffix: str) -> str:
        folder = re.sub(r"[^A-Za-z0-9]+", "-", attack).strip("-")[:40]
        if attack != WHITE_BOX:
            folder = f"{[each['name'] for each in self.manifest.attacks].index(attack) + 1}-{folder}"
        return f"results/{folder}/{index:06}.{suffix}"


def _original(index: int) -> str:
    return f"originals/{index:06}.safetensors"


def _digest(record: Record) -> str:
    content = {field: value for field, value in record.items() if field != "format_version"}
    return xxh3_64_hexdigest(json.dumps(content, sort_keys=True).encode())


def _as_json(kind: str, fields: dict[str, Any]) -> bytes:
    return json.dumps(stamped(kind, fields), allow_nan=False).encode()
