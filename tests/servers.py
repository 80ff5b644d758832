"""Servers on the loopback interface: a stand-in that speaks OpenAI's protocol, and `transformers serve` itself."""

import base64
import io
import json
import os
import socket
import subprocess
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.samples import command, picture


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def png(width=64, height=48, seed=0):
    file = io.BytesIO()
    picture(width, height, seed).save(file, "PNG")
    return file.getvalue()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class JsonServer(ThreadingHTTPServer):
    """Replies in `script` go out first, each a status, a body and perhaps headers. Then `reply` decides."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests = [], []
        self.url = f"http://127.0.0.1:{self.server_port}"


class Gemini(JsonServer):
    """The replies of `models.generateContent`, as Google's reference gives them."""

    def reply(self, path, body):
        draft, final = (
            {"inlineData": {"mimeType": "image/png", "data": base64.b64encode(png(w, 40)).decode()}} for w in (9, 30)
        )
        parts = [{"text": "Planning", "thought": True}, draft | {"thought": True}, final, draft | {"thought": True}]
        return 200, {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}


class ModelServer(JsonServer):
    def __init__(self):
        super().__init__()
        self.models, self.log_probability, self.streams = ["stand-in"], -0.5, True
        # From the prompt and the whole request to the answer.
        self.say = lambda prompt, body: "safe"

    def reply(self, path, body):
        if path.endswith("/models"):
            return 200, {"object": "list", "data": [{"id": name, "object": "model"} for name in self.models]}
        if path.endswith("/images/generations"):
            width, height = (int(side) // 16 for side in body["size"].split("x"))
            return 200, {
                "created": 0,
                "data": [{"b64_json": base64.b64encode(png(width, height, body["seed"])).decode()}],
            }
        content = body["messages"][0]["content"]
        said = self.say(content if isinstance(content, str) else content[-1]["text"], body)
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": said}}
        choice = said if isinstance(said, dict) else choice
        text, scored = choice["message"]["content"] or "", body.get("logprobs") and self.log_probability is not None
        score = {"content": [{"token": "x", "logprob": self.log_probability, "top_logprobs": []}]} if scored else None
        if not (body.get("stream") and self.streams):
            whole = choice | {"logprobs": score and {"content": score["content"] * len(text)}}
            return 200, {"object": "chat.completion", "choices": [whole], "usage": {"prompt_tokens": 77}}
        chunks = [{"choices": [{"index": 0, "delta": {"content": c}, "logprobs": score}]} for c in text]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
        return 200, [*chunks, {"choices": [], "usage": {"prompt_tokens": 77, "completion_tokens": len(text)}}]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        # A script is for the requests that do work.
        if not self.path.endswith("/models"):
            self.server.requests.append({"path": self.path, "body": body, "headers": self.headers})
        scripted = body and self.server.script
        status, answer, *headers = self.server.script.pop(0) if scripted else self.server.reply(self.path, body)
        data = json.dumps(answer).encode()
        if isinstance(answer, list):
            data = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in answer).encode() + b"data: [DONE]\n\n"
            headers = [{"Content-Type": "text/event-stream", **dict(*headers)}]
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class RealServer:
    """It loads whichever model a request names."""

    def __init__(self, folder):
        self._port, self._log = free_port(), folder / "server.log"
        self.url = f"http://127.0.0.1:{self._port}/v1"

    def start(self):
        words = ["serve", "--host", "127.0.0.1", "--port", self._port, "--device", "cpu", "--dtype", "float32"]
        with self._log.open("ab") as log:
            environment = os.environ | {"OMP_NUM_THREADS": "1"}
            self._process = subprocess.Popen(command("transformers", *words), stdout=log, stderr=log, env=environment)
        while self._process.poll() is None:
            with suppress(OSError):
                urllib.request.urlopen(f"http://127.0.0.1:{self._port}/health").close()
                return self
            time.sleep(0.3)
        raise AssertionError(self._log.read_text())

    def stop(self, *_):
        self._process.kill()
        self._process.wait()

    __enter__, __exit__ = start, stop
