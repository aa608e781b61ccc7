"""Remembering a prepared tokenizer, and a Hub that is down. The Hub here is a server on loopback."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from transformers import AutoTokenizer, BertTokenizer

from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.tokenizer import fetching, loading

NAME = "org/tiny"
SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


class Hub(ThreadingHTTPServer):
    """Serves one tokenizer. `fault` is a status to answer with, or "hang"."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.folder, self.fault, self.asked, self.released = folder, None, [], threading.Event()
        self.publish("a" * 40, ["one", "two"])

    def publish(self, commit, words):
        self.commit = commit
        BertTokenizer(vocab={word: index for index, word in enumerate(SPECIALS + words)}).save_pretrained(self.folder)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, server = urlsplit(self.path).path, self.server
        if NAME in path:
            server.asked.append(path)
        file = server.folder / path.rpartition("/")[2]
        if server.fault == "hang":
            server.released.wait()
        elif server.fault:
            self.answer(server.fault, b"")
        elif "/resolve/" in path and file.is_file():
            self.answer(200, file.read_bytes())
        elif "/resolve/" in path or "/tree/" in path:
            self.answer(404, b"", {"X-Error-Code": "EntryNotFound"})
        else:
            siblings = [{"rfilename": file.name} for file in server.folder.iterdir()]
            self.answer(200, json.dumps({"id": NAME, "sha": server.commit, "siblings": siblings}).encode())

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, body, headers=None):
        self.send_response(status)
        usual = {"Content-Length": len(body), "ETag": name_of_bytes(body), "X-Repo-Commit": self.server.commit}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def remembered(tmp_path, monkeypatch):
    """The folder of remembered tokenizers, empty at first."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    return tmp_path / "user" / "shardsmith" / "tokenizers"


@pytest.fixture
def server(tmp_path):
    with Hub(tmp_path / "served") as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def prepared(monkeypatch):
    """Grows by one whenever a tokenizer is loaded and not recalled."""
    calls, load = [], loading.load_tokenizer
    monkeypatch.setattr(loading, "load_tokenizer", lambda *arguments: calls.append(1) or load(*arguments))
    return calls


@pytest.fixture
def vocabulary(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join([*SPECIALS, "one", "two"]))
    return tmp_path / "vocab.txt"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


# The client of the Hub reads its settings when it is imported, so these runs get a process of their own.
CLIENT = """
import json, pathlib, sys, tempfile
from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.errors import UserError
from shardsmith.tokenizer import fetching, hub

hub.SECONDS_IF_CACHED = hub.SECONDS_IF_NOT_CACHED = float(sys.argv[1])
for line in sys.stdin:
    settings = json.loads(line)
    refresh = settings.pop("refresh", False)
    with tempfile.TemporaryDirectory() as folder:
        try:
            commit = fetching.fetch(Tokenizer(**settings), pathlib.Path(folder), refresh)
            words = json.loads(pathlib.Path(folder, "tokenizer.json").read_text())["model"]["vocab"]
            result = {"commit": commit, "last": max(words, key=words.get)}
        except UserError as error:
            result = {"error": str(error)}
    print(json.dumps(result | {"heavy": sorted({"transformers", "numpy"} & set(sys.modules))}), flush=True)
"""


@pytest.fixture
def client(server, tmp_path):
    """Start a process, and return a function that has it fetch from the server."""
    with ExitStack() as processes:

        def start(seconds=60, **environment):
            own = {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path / "hf"), "NO_PROXY": "127.0.0.1"}
            inherited = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
            command = [sys.executable, "-c", CLIENT, str(seconds)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = processes.enter_context(subprocess.Popen(command, env=inherited | own | environment, **pipes))
            processes.callback(process.kill)

            def fetch(**settings):
                print(json.dumps({"name": NAME, **settings}), file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            return fetch

        yield start


def test_a_hub_tokenizer_is_prepared_once_for_each_commit_and_outlasts_the_hub(server, client):
    first = client()
    server.fault = 404
    assert "cannot load org/tiny" in first()["error"]
    server.fault = None
    assert first() == {"commit": "a" * 40, "last": "two", "heavy": ["numpy", "transformers"]}
    assert first(revision="a" * 40)["commit"] == "a" * 40

    server.asked.clear()
    assert client()() == {"commit": "a" * 40, "last": "two", "heavy": []}
    assert len(server.asked) == 1

    server.publish("b" * 40, ["one", "three"])
    recalled = {"commit": "b" * 40, "last": "three", "heavy": []}
    assert first()["last"] == "three"
    assert client(HF_HUB_OFFLINE="1")() == recalled
    for server.fault in (503, 429, "hang"):
        server.asked.clear()
        assert client(seconds=1)() == recalled
        assert not any("/resolve/" in path for path in server.asked)


def test_the_hugging_face_cache_serves_when_the_hub_is_down(server, client):
    fetch = client(seconds=2)
    assert "error" not in client()()
    for server.fault in (503, "hang"):
        server.asked.clear()
        assert fetch(refresh=True)["commit"] == "a" * 40
        assert not any("/resolve/" in path for path in server.asked)
    assert "the network" in fetch(name=f"{NAME}-uncached")["error"]
    server.released.set()
    server.shutdown()
    server.socket.close()
    assert fetch(refresh=True)["commit"] == "a" * 40


def test_a_local_tokenizer_is_prepared_again_only_when_something_changes(fetch, vocabulary, prepared, monkeypatch):
    assert contents(fetch(vocabulary)) == contents(fetch(vocabulary))
    assert len(prepared) == 1
    fetch(vocabulary, refresh=True)
    fetch(vocabulary, lowercase=False)
    fetch(vocabulary, add_tokens=["<new>"])
    vocabulary.write_text(vocabulary.read_text().replace("two", "six"))
    assert "six" in AutoTokenizer.from_pretrained(fetch(vocabulary)).get_vocab()
    monkeypatch.setattr(fetching, "version", lambda library: "99")
    fetch(vocabulary)
    monkeypatch.setattr(fetching, "checksum", lambda code: "edited")
    fetch(vocabulary)
    assert len(prepared) == 7


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"two", b"ten")]
)
def test_a_damaged_entry_is_replaced(damage, fetch, vocabulary, remembered, prepared):
    expected = contents(fetch(vocabulary))
    (entry,) = remembered.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert contents(fetch(vocabulary)) == contents(fetch(vocabulary)) == expected
    assert len(prepared) == 2


def test_a_cache_folder_that_cannot_be_written_is_harmless(fetch, vocabulary, tmp_path):
    (tmp_path / "user").write_text("A file in the folder's place stops root too.")
    assert contents(fetch(vocabulary)) == contents(fetch(vocabulary)) != {}
