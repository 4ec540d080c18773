"""The self-contained HTML report."""

import base64
import json
from collections.abc import Iterator
from typing import Any

import jinja2
import numpy as np

from . import tables
from .data import Data
from .pictures import as_levels, is_picture, to_png
from .plots import draw_all
from .summary import Evaluation

GALLERY_IMAGES = 6


def render(evaluation: Evaluation, data: Data) -> bytes:
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = environment.get_template("report.html").render(
        evaluation=evaluation,
        headline=tables.headline(evaluation),
        distortions=tables.distortion_table(evaluation),
        accuracies=tables.accuracy_table(evaluation),
        fids=tables.fid_table(evaluation),
        fid=next((report.adversarials for report in evaluation.fid.values()), None),
        plots=[(caption, _inline("svg+xml", svg)) for caption, svg in draw_all(evaluation)],
        gallery=list(_gallery(evaluation, data)),
        settings=json.dumps({**evaluation.settings, "versions": evaluation.folder.versions}, indent=2),
    )
    return page.encode()


def _inline(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _gallery(evaluation: Evaluation, data: Data) -> Iterator[dict[str, Any]]:
    if not is_picture(data.shape):
        return
    bounds = tuple(evaluation.settings["bounds"])
    for index in np.flatnonzero(evaluation.correct)[:GALLERY_IMAGES].tolist():
        original = as_levels(data.image(index), bounds)
        for attack in evaluation.attacks:
            if (adversarial := evaluation.adversarial(attack, index)) is None:
                continue
            difference = as_levels(adversarial, bounds) - original
            gain = 127 / max(float(difference.abs().max()), 1e-6)
            shown = (original, original + difference, 128 + gain * difference)
            yield {
                "name": data.name(index),
                "attack": attack,
                "distance": evaluation.distances(attack)[index],
                "gain": gain,
                "pictures": [_inline("png", to_png(levels)) for levels in shown],
            }
