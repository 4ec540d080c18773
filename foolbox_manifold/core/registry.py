"""Names, resolved through the entry points of every installed package."""

from importlib.metadata import entry_points
from typing import Any

GROUPS = {
    "attack": "foolbox_manifold.attacks",
    "ART attack": "art_manifold.attacks",
    "reducer": "foolbox_manifold.reducers",
    "criterion": "foolbox_manifold.criteria",
}


def registered(kind: str) -> dict[str, str]:
    """The names of one kind ("attack", "ART attack", "reducer" or "criterion"), and what each points to."""
    if kind not in GROUPS:
        raise ValueError(f"unknown kind {kind!r}; choose from {', '.join(GROUPS)}")
    return dict(sorted((entry.name, entry.value) for entry in entry_points(group=GROUPS[kind])))


def resolve(kind: str, name: str) -> Any:
    """The class or factory that is registered under a name."""
    entries = {entry.value: entry for entry in entry_points(group=GROUPS.get(kind, kind), name=name)}
    if not entries:
        raise ValueError(f"unknown {kind} {name!r}; choose from {', '.join(registered(kind))}")
    if len(entries) > 1:
        raise ValueError(f"the {kind} {name!r} is both {' and '.join(entries)}; uninstall one of them")
    return entries.popitem()[1].load()
