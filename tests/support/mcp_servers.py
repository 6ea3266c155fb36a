"""Setting up MCP servers for a test."""

import gzip
import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.mock_mcp import scripted

ON_LOOPBACK = """
const {Server} = require('net'), listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, PORT, '127.0.0.1', () => console.log(`port ${this.address().port}`));
};
"""


@contextmanager
def listening(programs, folder, transport, port=0):
    """Runs server-everything on HTTP, and gives its port. It would listen on every address unless made not to."""
    (folder / "loopback.cjs").write_text(ON_LOOPBACK.replace("PORT", str(port)))
    command = ["node", "--require", folder / "loopback.cjs", programs / "mcp-server-everything", transport]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield next(line.split()[1] for line in server.stdout if line.startswith("port "))
        finally:
            server.kill()


def write_servers(file, **entries):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"mcpServers": entries}))


class Mock:
    """An entry for mock_mcp.py, and what that has recorded."""

    def __init__(self, record, *faults, script=None, **entry):
        self.record = record
        if script:
            record.with_suffix(".script").write_text(json.dumps(script))
        program = Path(__file__).with_name("mock_mcp.py")
        self.entry = {"command": sys.executable, "args": ["-S", str(program), str(record), *faults], **entry}

    @property
    def starts(self):
        """The process ids of each start."""
        lines = self.record.read_text().splitlines() if self.record.exists() else []
        return [[int(word) for word in line.split()] for line in lines]


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        request, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        server.headers.append(self.headers)
        if status := server.status_for(request):
            if status > 0:
                self.send_error(status)
            return
        unknown = {"jsonrpc": "2.0", "id": request.get("id"), "error": {"code": -32601, "message": "No such method"}}
        answer = scripted(request, server.script) or json.dumps(unknown) if "id" in request else ""
        if server.streams and answer:
            answer = ": ping\r\n\r\nevent: message\r\ndata: " + answer.replace(", ", ",\r\ndata: ", 2) + "\r\n\r\n"
        body = gzip.compress(answer.encode(errors="surrogateescape"))
        self.send_response(200 if answer else 202)
        self.send_header("Content-Type", "text/event-stream" if server.streams else "application/json")
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class HttpMock(ThreadingHTTPServer):
    """A server on streamable HTTP that answers by a script, as JSON or, with `streams`, as events."""

    def __init__(self, script=None, *, streams=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        usual = {"tools/list": {"tools": [{"name": "echo"}]}, "tools/call echo": {"content": [text("From afar")]}}
        self.script, self.streams, self.headers = script or usual, streams, []
        self.status_for = lambda request: 0
        """May block, and may give an error status, or -1 to hang up."""
        self.entry = {"url": f"http://127.0.0.1:{self.server_port}/mcp"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()


def text(words):
    return {"type": "text", "text": words}
