"""The whole attack: a race for the start, patchwork under L-infinity, and then descent."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor

from ...norms import Norm
from ..boundary import back_from, bisect
from ..problem import Algorithm, Problem, Search, Trace
from ..start import guessed_start, offered_start
from . import image_kinds, probe_kinds, reshaping
from .bandit import Hint
from .canvas import Canvas
from .descent import Descent
from .estimate import Estimate
from .gratings import Loom
from .opening import race_patterns
from .patchwork import patchwork
from .probe_kinds import ProbeKind
from .race import open_with_noise
from .scene import Scene

START_TOLERANCE = 0.02
# What the start tells of the victim's robustness.
NO_HINT = Hint(robustness=0, variance=0.5)
TARGETED_HINT = Hint(robustness=0, variance=0.5, locality=-2)  # the point moves too far for a place to stay good
SMOOTH_HINT = Hint(robustness=0.8, variance=0.15)
GRATING_VARIANCE = 0.06


@dataclass(frozen=True)
class Manifold(Algorithm):
    """The switches exist for the ablation benchmark."""

    takes_several_reducers = True

    patterns: bool = True
    patchwork: bool = True
    erasure: bool = True
    mirrored: bool = True
    details: bool = True
    filters: bool = True
    regions: bool = True
    rescaling: bool = True
    shedding: bool = True
    focus: bool = True
    windows: bool = True
    learning: bool = True

    def search(self, problem: Problem, trace: Trace) -> Search[None]:
        canvas = Canvas(problem) if problem.is_image else None
        start = yield from offered_start(problem)
        estimate, hint = None, TARGETED_HINT if problem.targeted else NO_HINT
        if start is None and not problem.targeted:
            if canvas and self.patterns:
                estimate, hint = yield from self._open_with_patterns(canvas)
            else:
                estimate = yield from open_with_noise(problem)
        if estimate is None:
            start = start if start is not None else (yield from guessed_start(problem))
            if start is None:
                return
            path, radius = back_from(start, problem.norm)
            estimate = Estimate(problem, path((yield from bisect(path, 0, radius, START_TOLERANCE))))
        scene = Scene(canvas, estimate, self.focus) if canvas else None
        kinds = self._kinds(problem, scene, start if problem.targeted else None)
        descent = Descent(problem, scene, kinds, estimate, hint, windows=self.windows)
        yield from descent.run(trace, learning=self.learning)

    def _open_with_patterns(self, canvas: Canvas) -> Search[tuple[Estimate | None, Hint]]:
        loom = Loom(canvas, self.erasure)
        race = yield from race_patterns(loom)
        if not race.has_leader:
            return None, NO_HINT
        if (wave := race.leader.wave) is None:
            return (yield from race.finish()), SMOOTH_HINT
        hint = Hint(0, GRATING_VARIANCE, wave.frequency)
        if self.patchwork and canvas.problem.norm is Norm.LINF:
            return (yield from patchwork(loom, race.pattern, race.radius, wave)), hint
        return (yield from race.finish()), hint

    def _kinds(self, problem: Problem, scene: Scene | None, start: Tensor | None) -> list[ProbeKind]:
        kinds = self._image_kinds(scene, start is not None) if scene else probe_kinds.plain_kinds(problem)
        return [*kinds, *probe_kinds.reducer_kinds(problem, start)]

    def _image_kinds(self, scene: Scene, from_another_image: bool) -> Iterator[ProbeKind]:
        canvas = scene.canvas
        is_l2 = canvas.problem.norm is Norm.L2
        yield from image_kinds.band_kinds(scene)
        if self.mirrored:
            yield from image_kinds.mirrored_kinds(scene)
        if self.details:
            yield from image_kinds.texture_kinds(scene)
        if self.filters:
            yield from reshaping.filter_kinds(canvas)
        if self.regions and is_l2:
            yield from reshaping.region_kinds(scene)
        if self.rescaling and is_l2:
            yield from image_kinds.rescaling_kinds(canvas)
        if self.shedding and from_another_image and is_l2:
            yield from image_kinds.shedding_kinds(canvas)
