"""A stand-in for the Hugging Face hub on the loopback interface. It serves folders, and notes what was fetched."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

COMMIT = "1" * 40


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folders, self.gated, self.downloads, self.requests = {}, set(), [], []

    def environment(self, home):
        return {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "HF_HOME": str(home), "HF_HUB_OFFLINE": "0"} | {
            name: str(home / name) for name in ("HF_HUB_CACHE", "HF_DATASETS_CACHE")
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlparse(self.path).path)
        self.server.requests.append(path)
        match = re.match(r"/(api/)?(?:datasets/|models/)?([^/]+/[^/]+)/?(.*)", path)
        api, repo, rest = match.groups() if match else (None, None, None)
        if repo in self.server.gated:
            return self._send(401, b"{}", {"X-Error-Code": "GatedRepo"})
        if repo not in self.server.folders:
            return self._send(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        folder = self.server.folders[repo]
        if api:
            return self._describe(repo, folder, rest)
        file = folder / rest.split("/", 2)[2]
        if not file.is_file():
            return self._send(404, b"{}", {"X-Error-Code": "EntryNotFound"})
        if self.command == "GET":
            self.server.downloads.append(file.name)
        data = file.read_bytes()
        return self._send(200, data, {"ETag": hashlib.sha1(data).hexdigest()})

    do_HEAD = do_POST = do_GET

    def _describe(self, repo, folder, rest):
        entries = [
            {"type": "file" if f.is_file() else "directory", "path": str(f.relative_to(folder)), "oid": COMMIT}
            | {"size": f.stat().st_size}
            for f in sorted(folder.rglob("*"))
        ]
        if rest.startswith("tree"):
            below = "".join(rest.split("/", 2)[2:])
            inside = [entry for entry in entries if not below or entry["path"].startswith(below + "/")]
            deep = "recursive=true" in self.path.lower()
            answer = [entry for entry in inside if deep or "/" not in entry["path"][len(below) + 1 :]]
        elif rest.startswith("paths-info"):
            asked = unquote(self.rfile.read(int(self.headers["Content-Length"])).decode())
            answer = [entry for entry in entries if entry["path"] in re.findall(r"paths=([^&]*)", asked)]
        else:
            files = [{"rfilename": entry["path"]} for entry in entries if entry["type"] == "file"]
            answer = {"id": repo, "sha": COMMIT, "siblings": files}
        self._send(200, json.dumps(answer).encode(), {})

    def _send(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "X-Repo-Commit": COMMIT, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
