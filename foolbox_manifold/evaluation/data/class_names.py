"""Lists of a model's class names: the user's, and ImageNet's."""

import json
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any

from ...core.arrays import to_numpy
from ...core.labels import class_key
from .columns import LABELS, column_key, is_one_of, listed
from .options import DataOptions
from .text_files import SEPARATORS, read_table, read_text, whole_number

type ClassNames = str | Path | Sequence[str] | Mapping[Any, Any] | None
HOW_TO_MAP = (
    "give classes (--classes FILE): the model's class names in order, one on each line, or as JSON; "
    "or label the images with class indices"
)
IMAGENET_CLASSES = 1000
MOST_CLASSES = 100_000
NUMBERED = re.compile(rf"\s*(\d+)\s*[{SEPARATORS}: ]\s*(.+)")
WORDNET = re.compile(r"(n\d{8})[ ,\t](.+)")


class Classes(dict[str, int]):
    """The index of each name, by its `class_key`. A name that two classes share identifies neither.

    Attributes:
        names: The first name of each class as it was spelt, or "" for one with none.
        is_complete: Whether it was a list, and so claims to have every class.
    """

    def __init__(self, pairs: Iterable[tuple[str, int]], is_complete: bool = False) -> None:
        owners, spelt = defaultdict(set), dict[int, str]()
        for name, index in pairs:
            if not 0 <= index < MOST_CLASSES:
                raise ValueError(f"{name!r} has the index {index}, which is not from 0 to {MOST_CLASSES - 1:,}")
            owners[class_key(name)].add(index)
            spelt.setdefault(index, name.strip())
        super().__init__({key: min(indices) for key, indices in owners.items() if len(indices) == 1})
        self.names = [spelt.get(index, "") for index in range(max(spelt, default=-1) + 1)]
        self.is_complete = is_complete

    @classmethod
    def in_order(cls, names: Iterable[str]) -> Classes:
        return cls(((name, index) for index, name in enumerate(names)), is_complete=True)

    def indices(self, names: Iterable[str]) -> dict[str, int]:
        """Of the names that it knows. ImageNet's "tench, Tinca tinca" is also known by either part."""
        parts = Classes((part, index) for index, name in enumerate(self.names) for part in name.split(", "))
        known = parts | self | self._spellings()
        return {name: known[key] for name in names if (key := name if name in known else class_key(name)) in known}

    def _spellings(self) -> dict[str, int]:
        """Classes such as "a" and "A" are told apart by their spelling."""
        counts = Counter(self.names)
        return {name: index for index, name in enumerate(self.names) if counts[name] == 1}


def read_classes(classes: ClassNames) -> Classes | None:
    if classes is None or isinstance(classes, Classes):
        return classes
    where = str(classes) if isinstance(classes, str | Path) else "classes"
    if isinstance(classes, str | Path) and not Path(classes).is_file():
        raise FileNotFoundError(f"there is no file of class names at {classes}")
    try:
        given = _parsed(Path(classes)) if isinstance(classes, str | Path) else classes
        read = _from_mapping(given) if isinstance(given, Mapping) else _from_list(given)
        if not read.names:
            raise ValueError("it is empty")
    except json.JSONDecodeError as error:
        raise ValueError(f"{where} is not valid JSON: {error}") from error
    except (ValueError, TypeError) as error:
        raise ValueError(f"cannot read the class names in {where}: {error}") from error
    return read


@cache
def imagenet_classes() -> Classes:
    """By name and by WordNet id."""
    from timm.data.imagenet_info import ImageNetInfo

    info = ImageNetInfo()
    descriptions = [info.index_to_description(index) for index in range(IMAGENET_CLASSES)]
    return Classes(
        (name, index)
        for index, description in enumerate(descriptions)
        for name in (*description.split(","), description, info.index_to_label_name(index))
    )


def _parsed(path: Path) -> Any:
    text = read_text(path)
    if path.suffix.lower() == ".json":
        return json.loads(text)
    if path.suffix.lower() in (".csv", ".tsv"):
        return _from_table(path)
    lines = text.rstrip().splitlines()
    numbered = [NUMBERED.fullmatch(line) for line in lines if line.strip()]
    by_index = {int(match[1]): match[2] for match in numbered if match}
    # "20 mph" is a name, so the numbers must be the indices, all of them.
    if sorted(by_index) == list(range(len(numbered))):
        return by_index
    return [list(match.groups()) if (match := WORDNET.fullmatch(line)) else line for line in lines]


def _from_table(path: Path) -> Any:
    """A column of names, with or without a column of indices; or one row of names."""
    table = read_table(path, DataOptions(label_column="name"))
    numbers = {name: [whole_number(cell) for cell in table[name]] for name in table}
    indices = [name for name in table if None not in numbers[name]]
    texts = [name for name in table if name not in indices]
    if len(table) == 1 and not indices:
        return table.iloc[0].tolist()
    names = [name for name in texts if is_one_of(LABELS, name) or column_key(name) == "name"] or texts or indices
    if len(names) != 1 or len(indices) > 1:
        raise ValueError(f"it needs a column of names and at most one of indices, but has {listed(list(table))}")
    if texts and indices:
        return dict(zip(numbers[indices[0]], table[names[0]], strict=True))
    # Here a blank line is a class with no name.
    return table[names[0]].reindex(range(table.index[0], table.index[-1] + 1), fill_value="").tolist()


def _from_list(given: Any) -> Classes:
    entries = given if isinstance(given, list | tuple) else to_numpy(given).tolist()
    pairs = [(name, index) for index, entry in enumerate(entries) for name in _names_in(entry)]
    if blank := [index for name, index in pairs if not name.strip()]:
        raise ValueError(f"class {blank[0]} is blank, which would shift all the later ones")
    return Classes(pairs, is_complete=True)


def _from_mapping(given: Mapping[Any, Any]) -> Classes:
    for key in ("id2label", "label2id", "class_to_idx", "label_names", "class_names", "classes", "labels", "names"):
        if isinstance(inner := given.get(key), Mapping | list):
            return _from_mapping(inner) if isinstance(inner, Mapping) else _from_list(inner)
    if all(isinstance(index, Integral) for index in given.values()):
        return Classes((str(name), operator.index(index)) for name, index in given.items())
    if all(str(index).isdecimal() for index in given):
        return Classes((name, int(index)) for index, entry in given.items() for name in _names_in(entry))
    if all(str(index).isdecimal() for index in given.values()):
        return Classes((str(name), int(index)) for name, index in given.items())
    raise ValueError("it maps neither names to indices nor indices to names, and has no id2label")


def _names_in(entry: Any) -> list[str]:
    """Of a pair such as ["n01440764", "tench"], the name that people read comes last."""
    names = entry[::-1] if isinstance(entry, list | tuple) else [entry]
    if not names or not all(isinstance(name, str | int) for name in names):
        raise ValueError(f"{entry!r:.60} is not a name")
    return list(map(str, names))
