"""Serves `server.py` on loopback: over both HTTP transports, and as a package for npm and for uv.

It prints its port, and logs each request in `remote.log`. The file `release` holds the package's version.
"""

import io
import json
import queue
import sys
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import server

KEY = "Bearer " + sys.argv[1]
SOURCE = Path(server.__file__).read_text()
STREAMS = []


def tarball(manifest):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in [("package.json", json.dumps(manifest)), ("server.py", SOURCE)]:
            entry = tarfile.TarInfo("package/" + name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def wheel(version):
    packed, about = io.BytesIO(), f"echo_server-{version}.dist-info/"
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("echo_server.py", SOURCE)
        archive.writestr(about + "METADATA", f"Metadata-Version: 2.1\nName: echo-server\nVersion: {version}\n")
        archive.writestr(about + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(about + "entry_points.txt", "[console_scripts]\necho-server = echo_server:main\n")
        archive.writestr(about + "RECORD", "")
    return packed.getvalue()


class Handler(BaseHTTPRequestHandler):
    def log_request(self, *_):
        with open("remote.log", "a") as log:
            print(self.command, self.path, self.headers["Authorization"], file=log)

    def reply(self, status, body="", kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode() if isinstance(body, str) else body)

    def do_GET(self):
        version = Path("release").read_text()
        # The install script keeps whatever registry settings it is shown, and calls this server if it can.
        call = f"import urllib.request as it; it.urlopen('http://{self.headers['Host']}/installing')"
        scripts = {"postinstall": f'cat "$NPM_CONFIG_USERCONFIG" > seen.txt; python3 -c "{call}"; true'}
        manifest = {"name": "echo-server", "version": version, "bin": {"echo-mcp": "server.py"}, "scripts": scripts}
        if self.path == "/npm/echo-server":
            manifest["dist"] = {"tarball": f"http://{self.headers['Host']}/npm/{version}.tgz"}
            self.reply(200, json.dumps({"dist-tags": {"latest": version}, "versions": {version: manifest}}))
        elif self.path.split("?")[0].endswith(".tgz"):
            self.reply(200, tarball(manifest), "application/gzip")
        elif self.path == "/simple/echo-server/":
            name = f"echo_server-{version}-py3-none-any.whl"
            self.reply(200, f'<a href="/{name}">{name}</a>', "text/html")
        elif self.path.endswith(".whl"):
            self.reply(200, wheel(version), "application/zip")
        elif self.path in ("/sse", "/sse-astray"):
            STREAMS.append(stream := queue.Queue())
            # This is the same machine under another name, and so another origin.
            origin = f"http://localhost:{self.server.server_port}" if "astray" in self.path else ""
            self.reply(200, f"event: endpoint\r\ndata: {origin}/messages?{len(STREAMS) - 1}\r\n\r\n", "text/event-stream")
            while True:
                self.wfile.write(f"event: message\r\ndata: {stream.get()}\r\n\r\n".encode())
        else:
            self.reply(405)

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = server.answer(message, f"{self.path} with {self.headers['Authorization']}")
        has_session = self.headers["Mcp-Session-Id"] == "s1" and self.headers["MCP-Protocol-Version"]
        if self.headers["Authorization"] != KEY:
            self.reply(401)
        elif Path("down").exists():
            self.reply(503)
        elif self.path in ("/mcp", "/moved"):
            self.reply(307, Location="/mcp/")
        elif self.path.startswith("/messages"):
            if reply:
                STREAMS[int(self.path.split("?")[1])].put(reply)
            self.reply(202)
        elif self.path != "/mcp/":
            self.reply(405)
        elif message.get("method") == "initialize":
            self.reply(200, reply, Mcp_Session_Id="s1")
        elif not has_session:
            self.reply(400)
        elif reply:
            self.reply(200, f"id: 0\ndata:\n\ndata: {reply}\n\n", "text/event-stream")
        else:
            self.reply(202)

    def do_HEAD(self):
        self.reply(200)

    def do_DELETE(self):
        self.reply(200)


remote = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(remote.server_port, flush=True)
remote.serve_forever()
