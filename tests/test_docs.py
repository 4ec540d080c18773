import re
import runpy
from pathlib import Path

import foolbox
import pytest
import torch

from .models import Linear

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_examples(page, names):
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S):
        exec(code, names)
    return names


@pytest.fixture
def names(tmp_path, monkeypatch):
    """What the examples assume that the reader has."""
    model = Linear((3, 32, 32))
    x, y = model.data(2)
    monkeypatch.chdir(tmp_path)
    return {
        "fmodel": foolbox.PyTorchModel(model.module(), (0, 1)),
        "model": model.module(),
        "classifier": model.art(),
        "images": torch.tensor(x),
        "labels": torch.tensor(y),
        "x": x,
        "y": y,
    }


def test_the_readmes_examples_run(names):
    names = run_examples("README.md", names)
    assert names["success"].all()
    assert (names["classifier"].predict(names["adversarials"]).argmax(1) != names["y"]).all()
    assert names["evaluation"].report.exists()


def test_the_fid_pages_examples_run(names):
    names = run_examples("docs/fid.md", names)
    assert names["report"].adversarials == pytest.approx(names["score"], rel=1e-3, abs=1e-9)
    assert names["near"].shape == (2,)


def test_the_plugin_pages_reducer_works(names):
    assert run_examples("docs/plugins.md", names)["result"].success.all()


def test_the_reference_matches_the_docstrings():
    script = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert script["TARGET"].read_text(encoding="utf-8") == script["reference"](), "run docs/make_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
