import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import bandit_lab.evaluate
import bandit_lab.train

HERE = Path(__file__).parent


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """An empty current folder, with outsiders.py importable here and in child processes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=os.pathsep)
    return tmp_path


@pytest.fixture
def train(workplace):
    return lambda line: bandit_lab.train.main(shlex.split(line))


@pytest.fixture
def evaluate(workplace, capsys):
    """Run the command and return its standard output."""

    def run(line):
        capsys.readouterr()
        bandit_lab.evaluate.main(shlex.split(line))
        return capsys.readouterr().out

    return run


@pytest.fixture
def records():
    """The records under a folder, in the order of their names."""
    return lambda out: [json.loads(p.read_text()) for p in sorted(Path(out).glob("*/run.json"))]


@pytest.fixture
def spawn(workplace):
    """Start `python LINE` in a process group of its own; it ends with the test."""
    processes = []

    def start(line):
        command = [sys.executable, *shlex.split(line)]
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0)
        signal.signal(signal.SIGINT, inherited)
        processes.append(process)
        return process

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def project():
    return HERE.parent.parent
