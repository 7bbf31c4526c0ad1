"""Servers on loopback: one for HTTP that counts its requests and misbehaves on demand, and rclone for S3."""

import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import pytest

S3_KEY, S3_SECRET = "test-key", "test-secret"


@dataclass
class Request:
    target: str
    headers: dict
    start: int
    sent: int = 0

    @property
    def name(self):
        return unquote(self.target.partition("?")[0]).lstrip("/")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        request = Request(self.path, {name.lower(): text for name, text in self.headers.items()}, int(first))
        with self.server.lock:
            self.server.requests.append(request)
            fault = self.server.fault(request)
        path = self.server.folder / request.name
        if fault == "hang":
            self.server.is_hanging.set()
            self.server.has_ended.wait()
        elif isinstance(fault, int) or not path.exists():
            self.reply(fault or 404, b"")
        elif path.is_dir():
            links = "".join(f'<a href="{quote(name)}">x</a>' for name in os.listdir(path))
            self.reply(200, links.encode(), {"Content-Type": "text/html"})
        else:
            self.send_file(request, path, int(last) + 1 if last else None, fault)

    do_HEAD = do_GET

    def send_file(self, request, path, end, fault):
        contents = path.read_bytes()
        headers = {"ETag": f'"{path.stat().st_mtime_ns}"', "Accept-Ranges": "bytes"}
        headers["Last-Modified"] = self.date_time_string(path.stat().st_mtime)
        if fault == "whole" or "range" not in request.headers:
            return self.reply(200, contents, headers)
        start = 0 if fault == "other range" else request.start
        body = contents[start:end][: 10_000 if fault == "short" else end and end - request.start]
        if not body:
            return self.reply(416, b"")
        request.sent = len(body)
        headers["Content-Range"] = f"bytes {start}-{start + len(body) - 1}/{len(contents)}"
        self.reply(200 if fault == "status 200" else 206, body, headers, is_cut=fault == "drop")

    def reply(self, status, body, headers=None, is_cut=False):
        self.send_response(status)
        for name, text in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, text)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if is_cut else body)
        self.close_connection = is_cut

    def log_message(self, *arguments):
        pass


class HttpServer(ThreadingHTTPServer):
    """`fault(request)` gives None, a status, "hang", "drop", "whole", "short", "status 200" or "other range"."""

    request_queue_size = 256

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.fault = lambda request: None
        self.lock = threading.Lock()
        self.is_hanging = threading.Event()
        self.has_ended = threading.Event()

    def handle_error(self, *arguments):
        """A client may hang up."""


@contextmanager
def http_server(folder):
    with HttpServer(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.has_ended.set()
        server.shutdown()


@contextmanager
def s3_server(folder):
    """Serves each folder inside as a bucket, and yields the endpoint."""
    rclone = shutil.which(os.environ.get("RCLONE", "rclone"))
    if not rclone or b" s3 " not in subprocess.check_output([rclone, "serve", "--help"]):
        assert "RCLONE" not in os.environ, "RCLONE cannot serve S3"
        pytest.skip("needs rclone 1.65 or later")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [
        f"--addr=127.0.0.1:{port}",
        f"--auth-key={S3_KEY},{S3_SECRET}",
        "--dir-cache-time=0s",
        "--config=",
    ]
    with subprocess.Popen([rclone, "serve", "s3", folder, *options], stderr=subprocess.DEVNULL) as server:
        try:
            while not is_listening(port):
                assert server.poll() is None, "rclone has ended"
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
