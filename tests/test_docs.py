"""The README's and the docs' examples run, and their links lead somewhere."""

import glob
import re
import runpy
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from PIL import Image

from bandit_lab import evaluate, reference, train

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
COMMANDS = {"train.py": train, "evaluate.py": evaluate}
COMMANDS |= {"bandit-train": train, "bandit-evaluate": evaluate}
# These install something, or need a server. The servers have tests of their own.
NOT_RUN = {"make", "pip", "git", "cd", ".", "export", "dask", "tensorboard", "bandit-serve", "curl"}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def run_command(line, monkeypatch, needs_server):
    words = shlex.split(line, comments=True)
    program, *flags = words[1:] if words[:1] == ["python"] else words or ["make"]
    if program not in COMMANDS:
        exists = find_spec(flags[0]) if program == "-m" else (ROOT / program).is_file()
        assert exists or program in NOT_RUN, line
        return
    flags = [found for flag in flags for found in ("*" in flag and glob.glob(flag)) or [flag]]  # noqa: PTH207
    with monkeypatch.context() as patch:
        if needs_server or {"cuda", "--scheduler"} & set(flags):  # Only its flags are checked.
            patch.setattr(train, "train", lambda _: None)
            patch.setattr(evaluate, "evaluate", lambda _: None)
        COMMANDS[program].main(flags + shortcuts(COMMANDS[program], flags))


def shortcuts(command, flags):
    """More flags, which make a command take a moment."""
    if command is evaluate or ("--warm-start" in flags and "--env" not in flags):
        return ["--rounds", "5"] * ("--rounds" in flags)
    is_large = any(flag.startswith("experiments/") for flag in flags) and "--agent" not in flags
    return [
        *["--rounds", "5"],
        *["--jobs", "1"] * ("--jobs" in flags),
        *["--checkup", "wheel"] * ("--checkup" in flags),
        *["--agent", "lin-ucb"] * is_large,
    ]


@pytest.fixture
def folder(tmp_path, monkeypatch, data_dir):
    """An empty working folder, but for three class folders of pictures and the experiments."""
    rng = np.random.default_rng(0)
    for channel, name in enumerate(["hats", "shirts", "shoes"]):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(4):
            pixels = rng.integers(100, size=(24, 32, 3), dtype=np.uint8)
            pixels[..., channel] += 150
            Image.fromarray(pixels).save(tmp_path / "photos" / name / f"{number}.jpg")
    shutil.copytree(ROOT / "experiments", tmp_path / "experiments")
    monkeypatch.setenv("BANDIT_DATA_DIR", str(data_dir))
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_examples_on_a_page_run(page, folder, monkeypatch):
    module = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "mine", module)  # Where commands look for a page's classes.
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), vars(module))
        else:
            for line in re.split(r"\n|&&", code.replace("\\\n", " ")):
                run_command(line, monkeypatch, needs_server="bandit-serve" in code)


def test_the_reference_of_settings_is_what_the_code_says():
    page = (ROOT / "docs" / "reference" / "settings.md").read_text("utf-8")
    assert page == reference.page(), (
        "run: python -m bandit_lab.reference docs/reference/settings.md"
    )


@pytest.mark.parametrize("page", PAGES, ids=name_of)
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
