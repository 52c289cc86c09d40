"""A package index on loopback that serves the wheels and attestations in a directory."""

import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from packaging.utils import parse_wheel_filename


class LoopbackServer:
    """An HTTP server on 127.0.0.1 that records its requests.

    Subclasses implement `handle_request(path, headers, body)`, returning `(status, headers, body)`.
    """

    def __init__(self):
        server, self.requests = self, []

        class Handler(BaseHTTPRequestHandler):
            def serve_request(self):
                server.requests.append((self.path, self.headers))
                request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers, body = server.handle_request(self.path, self.headers, request_body)
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body)

            do_GET = do_HEAD = do_POST = serve_request

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()
        self._server.server_close()


class LocalIndex(LoopbackServer):
    """A simple-API index of the wheels in `directory`.

    `response_format` is `json` or `html`. `extra_project_names` are listed without files.
    """

    def __init__(self, directory, response_format="json"):
        super().__init__()
        self.directory, self.response_format = Path(directory), response_format
        self.extra_project_names = []
        self.simple_url = f"{self.url}/simple/"

    def handle_request(self, path, headers, body):
        route, _, name = path.strip("/").partition("/")
        wheel_paths = sorted(self.directory.glob("*.whl"))
        wheels = {wheel: parse_wheel_filename(wheel.name)[0] for wheel in wheel_paths}
        if route == "files" and self.directory / name in wheels:
            return 200, {}, (self.directory / name).read_bytes()
        if route == "provenance" and self.directory / name in wheels:
            attestation = json.loads((self.directory / f"{name}.publish.attestation").read_bytes())
            bundles = [{"publisher": {"kind": "GitHub"}, "attestations": [attestation]}]
            return 200, {}, json.dumps({"version": 1, "attestation_bundles": bundles}).encode()
        if route == "simple" and not name:
            names = [*sorted(set(wheels.values())), *self.extra_project_names]
            links = [f'<a href="{name}/">{name}</a>' for name in names]
            return self._render_page(
                headers, {"projects": [{"name": name} for name in names]}, links
            )
        files = [
            _describe_wheel(wheel) for wheel, project_name in wheels.items() if project_name == name
        ]
        if not files:
            return 404, {}, b""
        return self._render_page(headers, {"name": name, "files": files}, map(_format_link, files))

    def _render_page(self, request_headers, fields, links):
        if self.response_format == "json":
            content_type = "application/vnd.pypi.simple.v1+json"
            page = json.dumps({"meta": {"api-version": "1.3"}, **fields}).encode()
        else:
            content_type, page = (
                "text/html",
                f"<!DOCTYPE html><body>{'<br>'.join(links)}</body>".encode(),
            )
        if "gzip" in request_headers.get("Accept-Encoding", ""):
            return (
                200,
                {"Content-Type": content_type, "Content-Encoding": "gzip"},
                gzip.compress(page),
            )
        return 200, {"Content-Type": content_type}, page


def _describe_wheel(wheel):
    is_signed = Path(f"{wheel}.publish.attestation").exists()
    return {
        "filename": wheel.name,
        "url": f"../../files/{wheel.name}",
        "hashes": {"sha256": hashlib.sha256(wheel.read_bytes()).hexdigest()},
        "provenance": f"/provenance/{wheel.name}" if is_signed else None,
    }


def _format_link(file):
    provenance = f' data-provenance="{file["provenance"]}"' if file["provenance"] else ""
    url = f"{file['url']}#sha256={file['hashes']['sha256']}"
    return f'<a href="{url}"{provenance}>{file["filename"]}</a>'
