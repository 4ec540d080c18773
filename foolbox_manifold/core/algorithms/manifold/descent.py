"""The main loop: choose an arm, probe with it, and turn the estimate by the slope that it finds."""

import math

from torch import Tensor

from ...norms import Norm
from ..boundary import FINEST_RADIUS, back_from, bisect
from ..problem import Problem, Search, Trace
from .bandit import LINE_SEARCH_COST, Bandit, Hint, Pull
from .estimate import Estimate
from .image_kinds import band_edges
from .probe_kinds import ProbeKind
from .scene import Scene
from .sensitivity import Survey
from .steps import Span, measure_slope, probe
from .windows import windows_for

FIRST_PROBES = 14
TARGETED_PROBES = 7  # the first steps from another image are long, and few probes tell enough
PROBE_GROWTH = 80  # queries after which a pull has √2 times the probes
MOST_PROBES = 64
GRAINY_PROBES = 28  # on the pixel grid, the step of a smaller pull is lost in the rounding
GRAINY_TURN = 0.07  # radians: there a line search can miss by bad luck, so the probes are trusted this far
LEAST_TURN, MOST_TURN = 1e-3, 0.45  # radians
# A targeted run is late once its offset is down to this share of the start. Gains along narrow kinds then soon go
# stale, which one pull's reward cannot show.
LATE_SHARE, LATE_BREADTH = 0.3, 1.0
# After line searches that all miss, the offset moves outward by a share that doubles.
PATIENCE = 2
FIRST_RETREAT, LONGEST_RETREAT = 0.005, 0.04
STUCK_SLACK, STUCK_TOLERANCE = 0.1, 1e-3


class Descent:
    def __init__(
        self,
        problem: Problem,
        scene: Scene | None,
        kinds: list[ProbeKind],
        estimate: Estimate,
        hint: Hint,
        windows: bool,
    ) -> None:
        self._problem, self._scene, self._kinds, self._estimate = problem, scene, kinds, estimate
        self._sides = (scene.canvas.height, scene.canvas.width) if scene else (1, problem.size)
        self._windows = windows_for(*self._sides, problem.image.device, windows)
        free = 1.0 if problem.free is None else self._windows.means(problem.free.view(-1, *self._sides).mean(0))
        self._bandit = Bandit(kinds, self._windows, free, estimate.squared_normal, hint)
        self._misses = 0

    def run(self, trace: Trace, learning: bool) -> Search[None]:
        estimate, bandit, spent = self._estimate, self._bandit, 0
        survey = self._scene and Survey(self._kinds, self._windows, band_edges(self._scene.canvas))
        if survey:
            trace.findings = survey.findings
        late_offset = LATE_SHARE**2 * estimate.squared_offset
        while estimate.squared_offset > FINEST_RADIUS**2:
            is_late = self._problem.targeted and estimate.squared_offset < late_offset
            pull = bandit.choose(self._most_probes(spent), LATE_BREADTH * is_late)
            squared_normal = estimate.squared_normal
            slope = yield from self._step(pull)
            if survey:
                survey.note(pull, slope)
            if self._scene:
                self._scene.turn(slope**2 / squared_normal)
            if learning:
                bandit.learn(pull, slope)
                bandit.forget(slope**2 / squared_normal)
            spent += pull.probes + LINE_SEARCH_COST
            trace.steps += 1

    @property
    def _is_grainy(self) -> bool:
        """Whether a typical value of the offset is less than one level of the pixel grid."""
        problem = self._problem
        return problem.norm is Norm.L2 and self._estimate.squared_offset < problem.size * problem.grid_step**2

    def _most_probes(self, spent: int) -> float:
        first = GRAINY_PROBES if self._is_grainy else TARGETED_PROBES if self._problem.targeted else FIRST_PROBES
        return min(first * math.sqrt(1 + spent / PROBE_GROWTH), MOST_PROBES)

    def _step(self, pull: Pull) -> Search[float]:
        """Turn the estimate along what the arm shows, and return the slope found."""
        problem, estimate, kind = self._problem, self._estimate, self._kinds[pull.kind]
        span = Span(problem, estimate, self._directions(pull))
        steepness = math.sqrt(estimate.squared_normal)
        expected = min(max(pull.expected_slope, LEAST_TURN * steepness), MOST_TURN * steepness)
        if kind.directed:
            turn = span.turn_towards(span.directions[0])
        else:
            turn = span.turn_towards((yield from probe(problem, estimate, span, expected)))
        del span  # most of a search's memory
        if turn is None:
            # The arm has no direction left, as when one value is free. Only the radius can improve.
            path, radius = back_from(estimate.offset[0], problem.norm)
            yield from bisect(path, (1 - STUCK_SLACK) * radius, radius, STUCK_TOLERANCE)
            return LEAST_TURN * steepness
        slope, moved = yield from measure_slope(estimate, turn, expected, pull.variance)
        if not moved and self._is_grainy:
            estimate.swing(turn, GRAINY_TURN * steepness)
        if not kind.directed:
            self._recover(moved)
        return slope

    def _directions(self, pull: Pull) -> Tensor:
        kind, estimate = self._kinds[pull.kind], self._estimate
        planes = kind.draw(pull.probes, estimate)
        if pull.window:
            planes = planes.reshape(pull.probes, -1, *self._sides) * self._windows.weights(pull.window)
        directions = self._problem.masked(planes.flatten(1))
        return directions if kind.directed else estimate.in_doubt(directions)

    def _recover(self, moved: bool) -> None:
        """On a rough boundary, as under half precision, the offset can be a lucky point that no step leaves."""
        self._misses = 0 if moved else self._misses + 1
        if self._misses >= PATIENCE:
            doublings = min(self._misses - PATIENCE, math.log2(LONGEST_RETREAT / FIRST_RETREAT))
            self._estimate.retreat(FIRST_RETREAT * 2**doublings)
