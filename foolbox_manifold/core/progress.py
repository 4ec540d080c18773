"""Progress bars."""

import sys
from typing import Any

from tqdm.auto import tqdm

LOG_INTERVAL = 5.0  # seconds


def progress_bar(title: str, verbose: bool, **settings: Any) -> Any:
    """A log file keeps every redraw, so away from a terminal they are few."""
    interval = 0.1 if sys.stderr.isatty() else LOG_INTERVAL
    return tqdm(desc=title, disable=not verbose, mininterval=interval, **settings)
