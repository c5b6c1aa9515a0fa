"""The README's and the docs' examples run, and their links lead somewhere."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, but for three class folders of pictures."""
    rng = np.random.default_rng(0)
    for channel, name in enumerate(["hats", "shirts", "shoes"]):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(4):
            pixels = rng.integers(100, size=(24, 32, 3), dtype=np.uint8)
            pixels[..., channel] += 150
            Image.fromarray(pixels).save(tmp_path / "photos" / name / f"{number}.jpg")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_on_a_page_run(page, folder):
    namespace = {"__name__": "__main__"}
    for code in examples(page):
        exec(compile(code, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("pictures.py photos --rounds 20", "runs/pictures/contact_sheet.jpg"),
        ("theory.py --widths 2 4 --rounds 5", "runs/theory.png"),
    ],
)
def test_example_scripts_draw_their_pictures(command, result, folder, monkeypatch):
    monkeypatch.setattr(sys, "argv", command.split())
    runpy.run_path(str(ROOT / "examples" / sys.argv[0]), run_name="__main__")
    assert np.asarray(Image.open(result)).std() > 10
