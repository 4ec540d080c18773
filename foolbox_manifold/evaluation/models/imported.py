"""Models in the user's own Python files."""

import importlib
import inspect
import sys
from functools import reduce
from pathlib import Path
from typing import Any

from ...core.messages import in_brief


def import_model(text: str) -> Any:
    """What `module:name` or `FILE.py:name` names. A function or a class that needs no argument is called for it."""
    source, _, attribute = text.rpartition(":")
    folder, module = (
        (Path(source).resolve().parent, Path(source).stem) if source.endswith(".py") else (Path.cwd(), source)
    )
    sys.path.insert(0, str(folder))
    try:
        found: Any = reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot load the model {text!r}: {in_brief(error)}") from error
    finally:
        sys.path.remove(str(folder))
        # The module may import its neighbours later, and so may a worker process.
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
    if inspect.isclass(found) and not _needs_nothing(found):
        raise ValueError(f"{text} is a class that needs arguments; name a function that builds the model")
    return found() if _needs_nothing(found) else found


def _needs_nothing(found: Any) -> bool:
    """An object's `__call__(*inputs)` needs nothing either, but is the model."""
    if not callable(found) or not (inspect.isclass(found) or inspect.isroutine(getattr(found, "func", found))):
        return False
    try:
        inspect.signature(found).bind()
    except TypeError, ValueError:
        return False
    return True
