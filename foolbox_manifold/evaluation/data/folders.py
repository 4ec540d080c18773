"""Image folders, flat or with a folder for each class."""

import json
import os
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .image_files import ImageFile, is_image, plain_name
from .sources import Source

SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")
SPLITS = ("train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing")


class Folder(Source):
    def __init__(self, root: Path) -> None:
        self._root = root
        self._files = sorted(file.relative_to(root).as_posix() for file in _images_under(root))
        nested = {tuple(parts[:2]) for file in self._files if len(parts := file.split("/")) > 2}
        recurring = [name for name, count in Counter(inner for _, inner in nested).items() if count > 1]
        self.inner_folders = sorted(recurring) if len(recurring) > 1 else ()

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return ImageFile.at(self._root / self._files[index]), self._label(index)

    def name(self, index: int) -> str:
        return plain_name(self._files[index])

    def own_labels(self) -> list[str | None]:
        return [self._label(index) for index in range(len(self))]

    def check_class_folders(self) -> None:
        """Refuse a layout in which the top folders are not the classes."""
        loose = [file for file in self._files if "/" not in file]
        if 0 < len(loose) < len(self):
            raise ValueError(
                f"{self._root / loose[0]} lies beside class folders; move it into one, or out of {self._root}"
            )
        splits = sorted({name for name in self.own_labels() if name and name.lower() in SPLITS})
        # A train is also a vehicle, so one such folder of images may be a class.
        holds_folders = any(file.count("/") > 1 and file.partition("/")[0] in splits for file in self._files)
        if len(splits) > 1 or (holds_folders and len(set(self.own_labels())) == 1):
            raise ValueError(
                f"{self._root} holds {' and '.join(f'{name}/' for name in splits)}, and splits are not classes; "
                f"give one split, such as {self._root / splits[-1]}"
            )

    def _label(self, index: int) -> str | None:
        folder, inside, _ = self.name(index).partition("/")
        return folder if inside else None


def _images_under(root: Path) -> Iterator[Path]:
    """Each image once. Links come last, so that an image goes by its real name where it has one."""
    seen = set(root.resolve().parents)
    waiting = deque([root])
    while waiting:
        path = waiting.popleft()
        if (real := Path(os.path.realpath(path))) in seen:
            continue
        seen.add(real)
        if not path.is_dir():
            if is_image(path):
                yield path
        elif (is_run := _is_run_folder(path)) and path != root:
            continue
        else:
            skipped = (*SYSTEM_FOLDERS, "results", "originals") if is_run else SYSTEM_FOLDERS
            entries = sorted(entry for entry in path.iterdir() if entry.name[0] != "." and entry.name not in skipped)
            waiting.extendleft(entry for entry in entries if not entry.is_symlink())
            waiting.extend(entry for entry in entries if entry.is_symlink())


def _is_run_folder(folder: Path) -> bool:
    """Until it has its run.json, a run folder holds no image."""
    try:
        manifest = json.loads((folder / "run.json").read_bytes())
    except OSError, ValueError:
        return False
    return isinstance(manifest, dict) and manifest.get("kind") == "run"
