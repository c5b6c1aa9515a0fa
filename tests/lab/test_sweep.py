"""Sweeps that are stopped, killed, starved of disk or run twice at once lose nothing."""

import errno
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import torch

from bandit_lab.runs.records import Record
from bandit_lab.runs.workers import open_workers

GATED = "--env outsiders:Gated-v0 --checkpoint-every 0"
SWEEP = f"{GATED} --agent lin-ucb --seeds 0 1 2"


@pytest.fixture
def same_as_unstopped(train, records):
    """Check a folder against the same sweep played in one go."""

    def check(out, flags=SWEEP):
        train(f"{flags} --out unstopped --checkpoint-every 1000")
        for column in ["run", "actions", "rewards", "regrets"]:
            assert [r[column] for r in records(out)] == [r[column] for r in records("unstopped")]
        files = {file.name for file in Path(out).glob("*/*")} - {"run.lock"}
        assert files == {"run.json", "agent.safetensors"}

    return check


@pytest.fixture
def gate(workplace):
    (gate := workplace / "gate").touch()
    yield gate
    gate.unlink(missing_ok=True)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def waiting_processes(count):
    wait_until(lambda: len(list(Path().glob("*.waiting"))) >= count)
    return [psutil.Process(int(file.stem)) for file in Path().glob("*.waiting")]


def has_ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def stop_at(monkeypatch, seed, played, error):
    """Raise `error` when that record is about to be written."""
    to_json = Record.to_json

    def failing(record):
        if (record.run.seed, record.played) == (seed, played):
            monkeypatch.setattr(Record, "to_json", to_json)
            raise error
        return to_json(record)

    monkeypatch.setattr(Record, "to_json", failing)


@pytest.mark.parametrize(
    "agent",
    [
        "lin-ucb",
        "random",
        "outsiders:Dice",
        "cnn-ts --delay 5",
        "cnn-ucb --set network=outsiders:small",
        "cnn-ucb --set backbone=outsiders:small",
    ],
)
def test_an_interrupted_run_goes_on_as_if_never_stopped(
    train, monkeypatch, capsys, same_as_unstopped, agent
):
    flags = f"{GATED} --rounds 30 --agent {agent}"
    stop_at(monkeypatch, seed=0, played=18, error=KeyboardInterrupt)
    with pytest.raises(SystemExit, match="130"):
        train(f"{flags} --out out")
    train(f"{flags} --out out")
    assert "continuing from round 17" in capsys.readouterr().err
    same_as_unstopped("out", flags)


def test_a_run_is_not_continued_on_changed_data(train, monkeypatch, capsys):
    flags = "--env TableBandit-v0 --env-set path=t.csv label=y --agent lin-ucb --checkpoint-every 0"
    Path("t.csv").write_text("x,y\n" + "1,a\n2,b\n" * 10)
    stop_at(monkeypatch, seed=0, played=10, error=KeyboardInterrupt)
    with pytest.raises(SystemExit, match="130"):
        train(flags)
    Path("t.csv").write_text("x,y\n" + "1,a\n2.5,b\n" * 10)
    train(flags)
    said = capsys.readouterr().err
    assert "other versions of its data" in said
    assert "continuing" not in said


def test_a_damaged_checkpoint_is_reported_with_its_run(train, monkeypatch, capsys):
    stop_at(monkeypatch, seed=0, played=3, error=KeyboardInterrupt)
    with pytest.raises(SystemExit, match="130"):
        train(f"{GATED} --agent random --out out")
    next(Path("out").glob("*/checkpoint-2.*")).write_bytes(b"")
    with pytest.raises(SystemExit, match="1 of 1 runs failed"):
        train(f"{GATED} --agent random --out out")
    assert "seed 0 failed: ValueError: the run's checkpoint is damaged" in capsys.readouterr().err


def test_a_full_disk_stops_the_sweep_and_loses_nothing(
    train, monkeypatch, records, same_as_unstopped
):
    stop_at(monkeypatch, seed=1, played=10, error=OSError(errno.ENOSPC, "No space left on device"))
    with pytest.raises(SystemExit, match="No space left"):
        train(f"{SWEEP} --out out")
    assert [len(record["actions"]) for record in records("out")] == [60, 9]
    train(f"{SWEEP} --out out")
    same_as_unstopped("out")


@pytest.mark.parametrize("stop", ["ctrl-c", "kill -9"])
def test_a_stopped_command_leaves_no_process_and_can_be_continued(
    spawn, project, gate, train, records, same_as_unstopped, stop
):
    command = spawn(f"{project / 'train.py'} {SWEEP} --jobs 2 --out out")
    workers = waiting_processes(2)
    if stop == "ctrl-c":
        os.killpg(command.pid, signal.SIGINT)
    else:
        command.kill()
    assert "Traceback" not in command.communicate()[1]
    wait_until(lambda: all(map(has_ended, workers)))
    assert [len(record["actions"]) for record in records("out")] == [29, 29]

    gate.unlink()
    train(f"{SWEEP} --out out")
    same_as_unstopped("out")


def test_two_commands_share_a_folder(spawn, project, gate, train, records, same_as_unstopped):
    first = spawn(f"{project / 'train.py'} {SWEEP} --out out")
    [holder] = waiting_processes(1)
    holder.suspend()
    gate.unlink()

    def let_it_go_on():
        wait_until(lambda: [len(r["actions"]) for r in records("out")] == [29, 60, 60])
        holder.resume()

    threading.Thread(target=let_it_go_on, daemon=True).start()
    train(f"{SWEEP} --out out")
    assert first.communicate()[1].count("already finished") == 2
    same_as_unstopped("out")


def test_a_failed_run_or_a_dead_process_does_not_stop_the_rest(train, evaluate, records, capsys):
    flags = "--env outsiders:Ladder-v0 --agent outsiders:Stubborn --rounds 5 --out out"
    with pytest.raises(SystemExit, match="3 of 5 runs failed"):
        train(f"{flags} --grid arm=66,13,0,1,None --jobs 2")
    assert "arm=13 seed 0 failed: RuntimeError: unlucky" in capsys.readouterr().err
    assert sorted(sum(record["regrets"]) for record in records("out")) == [5, 10]
    assert any("unlucky" in file.read_text() for file in Path("out").glob("*/error.txt"))
    evaluate("out")
    assert "Runs left out: 3" in Path("out/report.html").read_text()


def test_jobs_share_out_the_threads(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch, "get_num_threads", lambda: 7)
        with open_workers(3, None) as workers:
            patch.undo()
            assert workers.submit("0", torch.get_num_threads).result() == 2


def test_a_dask_sweep_survives_a_killed_worker(
    spawn, gate, train, workplace, records, same_as_unstopped
):
    distributed = pytest.importorskip("distributed")
    flags = f"{SWEEP} --env-set gate={gate}"
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=0, **options) as cluster, ThreadPoolExecutor() as pool:
        address = cluster.scheduler_address
        (elsewhere := workplace / "elsewhere").mkdir()
        os.chdir(elsewhere)  # The workers' `out` is not the command's.
        for _ in range(2):
            spawn(
                f"-m distributed.cli.dask_worker {address} --host 127.0.0.1 --nthreads 1 "
                "--no-nanny --no-dashboard --dashboard-address 127.0.0.1:0"
            )
        os.chdir(workplace)

        def kill_one():
            try:
                waiting_processes(2)[0].kill()
            finally:
                gate.unlink()

        killing = pool.submit(kill_one)
        train(f"{flags} --scheduler {address} --out out")
        killing.result()
    assert list(elsewhere.iterdir()) == []
    same_as_unstopped("out", flags)


def test_a_run_that_diverges_does_not_stop_the_rest(train, records):
    with pytest.raises(SystemExit, match="1 of 2 runs failed"):
        train(f"{GATED} --rounds 9 --agent neural-ucb --grid learning_rate=1e30,0.01 --out out")
    assert [len(record["actions"]) for record in records("out")].count(9) == 1
    [error] = Path("out").glob("*/error.txt")
    assert "Traceback" in error.read_text()
    assert "diverged" in error.read_text()
