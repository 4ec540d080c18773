"""What `evaluate` returns."""

from collections.abc import Iterator
from pathlib import Path

from ...core.storage import PathLike, write_atomically
from ..runs.folder import RunFolder
from . import summaries, verdict
from .figures import Figures
from .gate import Gate, judge
from .page import report_page
from .tables import figure_tables
from .terminal import as_text

REPORT = "report.html"


class Evaluation(Figures):
    """What `evaluate` returns. Printing it gives the verdict and the tables.

    Attributes:
        rows: A `Row` for each attack and budget, and for the worst case where there are several attacks.
        clean_accuracy: A `Share`. In a partial run it is over the images that were reached.
        correct: Whether the model is known to get each clean image right.
        statuses: For each attack, how many images ended with each status.
    """

    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder)
        self._recorded_gate: Gate | None = None

    @classmethod
    def open(cls, path: PathLike) -> Evaluation:
        """The figures of a stored run, with no query. FID is not stored with a run, so it is left out."""
        return cls(RunFolder.open(path))

    @property
    def report(self) -> Path:
        """The HTML report. With no run folder it is written now, to a temporary file that is not deleted."""
        if self.folder.path is None or not (self.folder.path / REPORT).exists():
            self.folder.write(REPORT, report_page(self, self._recorded_gate))
        return self.folder.export(REPORT)

    def concerns(self) -> Iterator[str]:
        """Reasons why the figures may overstate the model's robustness, or rest on a mistake."""
        return verdict.concerns(self)

    def notes(self) -> Iterator[str]:
        """All that a reader must know to read the figures rightly."""
        yield from self.concerns()
        yield from verdict.remarks(self)

    def gate(self, share: float, epsilon: float | None = None) -> Gate:
        """Whether robust accuracy is at least `share`. A run with several epsilons needs one of them named."""
        return judge(self, share, epsilon)

    def write(self, gate: Gate | None = None) -> None:
        """Write the summaries and the report to the run folder, if there is one. They record the `gate`."""
        self._recorded_gate = gate
        if self.folder.path is not None:
            for name, content in self._files():
                self.folder.write(name, content)

    def save(self, path: PathLike) -> None:
        """Copy the run, with its summaries and its report, to a folder from which it can be opened or resumed."""
        self.folder.copy_to(path)
        for name, content in self._files():
            write_atomically(Path(path) / name, content)

    def __str__(self) -> str:
        warnings = (f"Warning: {concern}" for concern in self.concerns())
        sentences = [verdict.headline(self), *warnings, *verdict.findings(self), *verdict.remarks(self)]
        return as_text(sentences, figure_tables(self))

    def _files(self) -> Iterator[tuple[str, bytes]]:
        yield "summary.json", summaries.summary_json(self, self._recorded_gate)
        yield "summary.csv", summaries.summary_csv(self)
        yield "images.csv", summaries.images_csv(self)
        yield REPORT, report_page(self, self._recorded_gate)
