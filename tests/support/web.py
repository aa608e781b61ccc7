"""Servers on loopback: a web server, a stand-in for the Hub, and a relay that breaks connections."""

import base64
import hashlib
import json
import re
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        yield server
        server.shutdown()


def digest(data):
    return hashlib.sha1(data).hexdigest()


class WebServer(ThreadingHTTPServer):
    """Serves `files`. `faults` are used up one to an answer: a status, "cut" for half a body, or None."""

    request_queue_size = 64

    def __init__(self, handler=None):
        super().__init__(("127.0.0.1", 0), handler or FileHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.asked = {}, iter(()), []
        self.has_ranges = self.has_etags = True
        self.query = self.password = None  # that it demands

    def handle_error(self, request, client_address):
        """A client may hang up once it has the headers."""


class FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.asked.append(unquote(url.path))
        self.fault = next(server.faults, None)
        login = server.password and f"Basic {base64.b64encode(f'user:{server.password}'.encode()).decode()}"
        if isinstance(self.fault, int):
            self.answer(self.fault)
        elif server.query not in (None, url.query) or login not in (None, self.headers["Authorization"]):
            self.answer(403)
        else:
            self.serve(unquote(url.path).lstrip("/"))

    def serve(self, path):
        self.send_file(self.server.files.get(path))

    def send_file(self, data, headers=()):
        if data is None:
            return self.answer(404, headers={"X-Error-Code": "EntryNotFound", **dict(headers)})
        headers = dict(headers) | ({"ETag": f'"{digest(data)}"'} if self.server.has_etags else {})
        if not (self.server.has_ranges and (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or ""))):
            return self.answer(200, data, headers)
        start, stop = int(wanted[1]), min(int(wanted[2]) + 1, len(data))
        if start >= len(data):
            return self.answer(416)
        return self.answer(206, data[start:stop], headers | {"Content-Range": f"bytes {start}-{stop - 1}/{len(data)}"})

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if self.fault == "cut" else body)

    def log_message(self, *_):
        pass


class Hub(WebServer):
    """Holds the data set `org/set`. Its listings come in pages, and its files by a redirect."""

    PAGE = 3

    def __init__(self):
        super().__init__(HubHandler)
        self.commits, self.main = {}, None

    def commit(self, changes):
        """None removes a file."""
        files = {path: data for path, data in (self.commits.get(self.main, {}) | changes).items() if data is not None}
        self.main = digest(str(len(self.commits)).encode())
        self.commits[self.main] = files
        return self.main


class HubHandler(FileHandler):
    def do_HEAD(self):
        self.do_GET()

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def serve(self, path):
        if path == "api/validate-yaml":
            return self.send_json({})
        found = re.fullmatch(r"(?:api/)?datasets/org/set(?:/([\w-]+)/([^/]+)/?(.*))?", path)
        if not found:
            return self.answer(404, headers={"X-Error-Code": "RepoNotFound"})
        action, revision, inside = found.groups()
        commit = self.server.main if revision in (None, "main") else revision
        if commit not in self.server.commits:
            return self.answer(404, headers={"X-Error-Code": "RevisionNotFound"})
        files = self.server.commits[commit]
        if action == "resolve" and self.command == "GET" and inside in files:
            return self.answer(302, headers={"Location": self.path.replace("/resolve/", "/blob/")})
        if action in ("resolve", "blob"):
            return self.send_file(files.get(inside), {"X-Repo-Commit": commit})
        if action == "tree":
            return self.send_tree(files, f"{inside}/".lstrip("/"))
        if action == "preupload":
            planned = json.loads(self.body)["files"]
            return self.send_json(
                {"files": [file | {"uploadMode": "regular", "shouldIgnore": False} for file in planned]}
            )
        if action == "commit":
            values = [json.loads(line)["value"] for line in self.body.splitlines()[1:]]
            changes = {one["path"]: base64.b64decode(one["content"]) if "content" in one else None for one in values}
            commit = self.server.commit(changes)
            return self.send_json(
                {"commitOid": commit, "commitUrl": f"{self.server.url}/datasets/org/set/commit/{commit}"}
            )
        return self.send_json({"id": "org/set", "sha": commit})

    def send_tree(self, files, folder):
        entries = {}
        for path in sorted(path for path in files if path.startswith(folder)):
            for slash in re.finditer("/", path[len(folder) :]):
                parent = path[: len(folder) + slash.start()]
                entries[parent] = {"type": "directory", "path": parent, "oid": "0"}
            entries[path] = {"type": "file", "path": path, "size": len(files[path]), "oid": digest(files[path])}
        if folder and not entries:
            return self.send_file(None)
        is_recursive = "recursive=true" in self.path.lower()
        listed = [entry for path, entry in entries.items() if is_recursive or "/" not in path[len(folder) :]]
        address, _, cursor = self.path.partition("&cursor=")
        stop = int(cursor or 0) + Hub.PAGE
        link = {"Link": f'<{self.server.url}{address}&cursor={stop}>; rel="next"'} if stop < len(listed) else {}
        return self.send_json(listed[stop - Hub.PAGE : stop], link)

    def send_json(self, value, headers=None):
        self.answer(200, json.dumps(value).encode(), headers)


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a port. It hangs up `cuts` times, each in the middle of a long answer."""

    daemon_threads = True
    LONG_BYTES = 500_000

    def __init__(self, port, cuts):
        super().__init__(("127.0.0.1", 0), RelayHandler)
        self.url, self.port, self.cuts = f"http://127.0.0.1:{self.server_address[1]}", port, cuts


class RelayHandler(socketserver.BaseRequestHandler):
    def handle(self):
        answered = 0
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as upstream:
            while True:
                [ready, *_], _, _ = select.select([self.request, upstream], [], [])
                data = ready.recv(2**16)
                answered = answered + len(data) if ready is upstream else 0
                if data and answered > Relay.LONG_BYTES and self.server.cuts > 0:
                    self.server.cuts -= 1
                    return
                if not data:
                    return
                (self.request if ready is upstream else upstream).sendall(data)
