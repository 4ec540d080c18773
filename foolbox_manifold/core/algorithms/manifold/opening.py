"""The patterns that race for an image's first adversarial point."""

import math

from torch import Tensor

from ...norms import Norm
from ..problem import Search
from .estimate import blend
from .gratings import Loom, Wave, random_wave, variant_of
from .race import MOST_MISSES, NEW_INSET, VARIANT_INSET, Entrant, Race
from .smooth_patterns import SmoothPatterns

HEAT_SIZE = 3
# Heats on a small image, and the power of the image's scale by which they grow.
HEATS, HEATS_GROWTH = 10, 0.1
ENVELOPE_POWER, ENVELOPE_GROWTH = 0.5, 0.18  # under L2, patterns lie under this power of the saliency, up to 1
FLATTENING_HEATS = 2
LATE_VARIANT_SHARE = 0.7  # of the gratings in the second half of the race
SMOOTH_SHARE = 0.75  # of a small image's heats have a smooth entrant; fewer as the scale grows
# On a small image later steps leave a grating's basin slowly, so it must beat a smooth pattern by 1 + this.
GRATING_HANDICAP = 0.6
SMOOTH_HALF_WAVES = 6  # across the image: a grating with fewer counts as smooth
MIXED_WEIGHT = 0.8  # of a field that is added to a smooth leader
MIXTURES_A_HEAT, MIXING_DECAY = 2, 10  # the weight is down by √2 after this many
# A smooth leader that has beaten this many gratings meets no more. Their number grows with a power of the scale.
FEWEST_GRATINGS, GRATINGS_GROWTH = 5, 0.35


def race_patterns(loom: Loom) -> Search[Race]:
    """Gratings suit ordinary classifiers, and smooth patterns suit robust ones."""
    canvas = loom.canvas
    problem, rng, scale = canvas.problem, canvas.problem.rng, max(canvas.scale, 1)
    envelope = None
    if problem.norm is Norm.L2:
        power = min(ENVELOPE_POWER * scale**ENVELOPE_GROWTH, 1)
        envelope = (canvas.saliency**power).expand_as(canvas.image).flatten()
    race, smooth = Race(problem, envelope, 1 + GRATING_HANDICAP / math.sqrt(scale)), SmoothPatterns(canvas)
    guided = yield from race.enter_reducers()
    for miss in range(MOST_MISSES):
        if race.has_leader:
            break
        yield from race.heat([Entrant(smooth.flattening())] if miss % 2 else _gratings(loom, None, 1))

    heats, gratings = round(HEATS * scale**HEATS_GROWTH), 0
    for heat in range(1 if guided else heats * race.has_leader):
        wave = race.leader.wave
        if not wave and gratings >= FEWEST_GRATINGS * scale**GRATINGS_GROWTH:
            yield from _mix_into_leader(race, smooth, MIXTURES_A_HEAT * (heats - heat))
            break
        if heat < FLATTENING_HEATS:
            others = [Entrant(smooth.flattening() * (-1) ** heat, None, VARIANT_INSET)]
        elif not wave:
            others = [_mixture(race.leader, smooth.field(), MIXED_WEIGHT)]
        else:
            others = [Entrant(smooth.field())] if rng.random() < SMOOTH_SHARE / scale else []
        gratings += (count := HEAT_SIZE - len(others))
        yield from race.heat(others + _gratings(loom, wave if heat >= heats / 2 else None, count))
    return race


def _mix_into_leader(race: Race, smooth: SmoothPatterns, count: int) -> Search[None]:
    """Once gratings have had their chance. Where adding a field fails, taking it away is the likelier to win."""
    for trial in range(count):
        leader, field = race.leader, smooth.field()
        weight = MIXED_WEIGHT / math.sqrt(1 + trial / MIXING_DECAY)
        yield from race.heat([_mixture(leader, field, weight)])
        if race.leader is leader:
            yield from race.heat([_mixture(leader, field, -weight)])


def _mixture(leader: Entrant, field: Tensor, weight: float) -> Entrant:
    length = math.hypot(1, weight)
    return Entrant(blend(1 / length, leader.pattern, weight / length, field), None, VARIANT_INSET)


def _gratings(loom: Loom, parent: Wave | None, count: int) -> list[Entrant]:
    canvas = loom.canvas
    parents = [parent if canvas.problem.rng.random() < LATE_VARIANT_SHARE else None for _ in range(count)]
    waves = [variant_of(canvas, parent) if parent else random_wave(canvas) for parent in parents]
    return [
        Entrant(
            pattern,
            wave if wave.frequency * canvas.side > SMOOTH_HALF_WAVES else None,
            VARIANT_INSET if parent else NEW_INSET,
        )
        for pattern, wave, parent in zip(loom.gratings(waves).split(1), waves, parents, strict=True)
    ]
