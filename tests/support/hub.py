"""A model hub on loopback."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from huggingface_hub import constants

REQUEST = re.compile(r"(/api/models)?/(?P<model>[^/]+/[^/]+)(/\w+/(?P<revision>[^/]+))?(/.*)?")


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.revisions = {}  # for a model and a revision: the commit, and its files
        self.broken = False  # If so, a download of weights breaks off halfway.
        self.requests = []  # the path of each request

    def stop(self):
        """Refuse all further connections, like a network that is cut off."""
        self.shutdown()
        self.server_close()

    def upload(self, model, folder):
        """Make the folder the model's latest commit, and give that."""
        paths = filter(Path.is_file, sorted(folder.rglob("*")))
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        commit = hashlib.sha1(b"".join(files.values())).hexdigest()
        self.revisions[model, commit] = self.revisions[model, "main"] = commit, files
        return commit


@contextmanager
def serving(cache, monkeypatch):
    """For this process and its forks, with an empty cache."""
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield hub
        hub.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        body = self.answer()
        cut = self.server.broken and self.path.endswith("safetensors")
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def answer(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        asked = REQUEST.fullmatch(path)
        found = self.server.revisions.get((asked["model"], asked["revision"] or "main"))
        if not found:
            self.send_error(404)
            return b""
        commit, files = found
        if "/tree/" in path:
            listed = [
                {"type": "file", "path": name, "size": len(data), "oid": _sha1(data)}
                for name, data in files.items()
            ]
            body = json.dumps(listed).encode()
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name, "size": len(data)} for name, data in files.items()]
            body = json.dumps({"id": asked["model"], "sha": commit, "siblings": siblings}).encode()
        else:
            body = files[path.split("/", 5)[5]]
        refused = self.server.broken and "Range" in self.headers
        self.send_response(403 if refused else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", _sha1(body))
        self.send_header("X-Repo-Commit", commit)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


def _sha1(data):
    return hashlib.sha1(data).hexdigest()
