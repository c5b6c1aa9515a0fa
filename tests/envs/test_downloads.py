import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gymnasium as gym
import pytest

from bandit_envs.datasets import downloads, mnist
from bandit_envs.datasets.downloads import Download, data_folder, fetch

CONTENT = bytes(range(256)) * 1000


def checksum(data):
    return f"md5:{hashlib.md5(data).hexdigest()}"


@pytest.fixture
def files():
    return {"file.bin": CONTENT}


@pytest.fixture
def server(files):
    """The URL of a local server of `files`, which misbehaves as a path's first part says."""
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, manner, name = self.path.split("/")
            data = files[name]
            self.send_response(404 if manner == "absent" else 200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            sent = {"whole": data, "wrong": data[::-1], "cut": data[:100_000]}
            self.wfile.write(sent.get(manner, b""))
            if manner == "stalled":
                finished.wait()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{http.server_port}"
        finished.set()
        http.shutdown()


def download(*mirrors):
    return Download("set/file.bin", mirrors, checksum(CONTENT))


def test_a_missing_file_is_downloaded_with_a_progress_bar(server, tmp_path, capsys):
    assert fetch(download(f"{server}/whole"), tmp_path) == tmp_path / "set/file.bin"
    assert (tmp_path / "set/file.bin").read_bytes() == CONTENT
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("manner", "reason"),
    [("cut", "IncompleteRead"), ("wrong", "MD5 hash"), ("absent", "404"), ("stalled", "timed out")],
)
def test_a_failed_transfer_says_why_and_leaves_no_file(
    server, tmp_path, monkeypatch, manner, reason
):
    if manner == "stalled":
        monkeypatch.setattr(downloads, "TIMEOUT", (3, 0.2))
    with pytest.raises(FileNotFoundError, match=reason):
        fetch(download(f"{server}/{manner}"), tmp_path)
    assert list((tmp_path / "set").iterdir()) == []


def test_the_next_mirror_is_tried(server, tmp_path):
    assert fetch(download(f"{server}/cut", f"{server}/whole"), tmp_path).read_bytes() == CONTENT


def test_without_a_network_the_error_says_which_file_to_put_where(tmp_path):
    with socket.socket() as closed:  # Bound, so that it is ours, but not listening.
        closed.bind(("127.0.0.1", 0))
        mirror = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(FileNotFoundError) as error:
            fetch(download(mirror), tmp_path)
    assert f"{mirror}/file.bin" in str(error.value)
    assert f"Put it in {tmp_path / 'set'}" in str(error.value)
    assert "\n" not in str(error.value)


def test_a_file_put_in_place_is_used_whatever_its_checksum(server, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/file.bin").write_bytes(b"repacked")
    assert fetch(download(f"{server}/whole"), tmp_path).read_bytes() == b"repacked"


def test_an_environment_downloads_only_its_split(server, files, data_dir, tmp_path, monkeypatch):
    for path in data_dir.glob("MNIST/raw/*"):
        files[path.name] = path.read_bytes()
        monkeypatch.setitem(mnist.CHECKSUMS, path.stem, checksum(path.read_bytes()))
    monkeypatch.setattr(mnist, "MIRRORS", (f"{server}/whole",))
    env = gym.make("MnistBandit-v0", split="test", data_dir=tmp_path / "new")
    assert env.unwrapped.rounds == 20
    assert {path.name[:4] for path in tmp_path.glob("new/MNIST/raw/*")} == {"t10k"}


def test_the_argument_comes_before_the_variable_and_that_before_the_cache(monkeypatch):
    monkeypatch.setenv("BANDIT_DATA_DIR", "variable")
    assert [data_folder(chosen).name for chosen in ("argument", None)] == ["argument", "variable"]
    monkeypatch.delenv("BANDIT_DATA_DIR")
    assert "cnn-ucb" in data_folder(None).parts
