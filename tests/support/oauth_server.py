"""An MCP server that wants a sign-in, with its authorization server, on loopback. It is as strict as a real one."""

import base64
import hashlib
import json
import re
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

from tests.support.mcp_servers import text
from tests.support.mock_mcp import scripted


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def reply(self, status, body=None, **headers):
        data = json.dumps(body).encode() if body is not None else b""
        self.send_response(status)
        for name, value in {"Content_Type": "application/json", "Content_Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        server.heard.append((address.path, self.headers))
        if address.path == "/.well-known/oauth-protected-resource":
            self.reply(200, {"resource": server.url, "authorization_servers": [server.issuer or server.origin]})
        elif address.path == "/.well-known/oauth-authorization-server":
            names = {"authorization": "authorize", "token": "token", "revocation": "revoke"}
            names |= {"registration": "register"} if server.registers else {}
            endpoints = {f"{name}_endpoint": f"{server.origin}/{path}" for name, path in names.items()}
            about = {"issuer": server.origin, "code_challenge_methods_supported": ["S256"], **endpoints}
            self.reply(200, about | server.publishes)
        elif address.path == "/authorize" and server.shows_page and "Cookie" not in self.headers:
            self.reply(200, "Who are you?")
        elif address.path == "/authorize":
            self.reply(302, Location=server.approve(self.path))
        else:
            self.reply(405)

    def do_POST(self):
        server, path = self.server, urlsplit(self.path).path
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        server.heard.append((path, self.headers))
        if path == "/register":
            server.clients[client := secrets.token_hex(8)] = json.loads(body)["redirect_uris"][0]
            self.reply(201, {"client_id": client, "token_endpoint_auth_method": "none"})
        elif path == "/token":
            self.reply(*server.token(dict(parse_qsl(body))))
        elif path == "/revoke":
            server.revoked.append(dict(parse_qsl(body))["token"])
            self.reply(200, {})
        else:
            self.serve_mcp(json.loads(body))

    def serve_mcp(self, request):
        server, token = self.server, self.headers.get("Authorization", "").removeprefix("Bearer ")
        where = f'resource_metadata="{server.origin}/.well-known/oauth-protected-resource"'
        tool = request["params"]["name"] if request["method"] == "tools/call" else ""
        if token not in server.access or not server.accepts:
            return self.reply(401, {}, WWW_Authenticate=f'Bearer {where}, scope="read"')
        if tool == "write" and "write" not in server.access[token]:
            return self.reply(403, {}, WWW_Authenticate=f'Bearer error="insufficient_scope", scope="write", {where}')
        if "id" not in request:
            return self.reply(202)
        server.calls += [tool] * bool(tool)
        script = {
            "tools/list": {"tools": [{"name": "whoami"}, {"name": "write"}]},
            "tools/call whoami": {"content": [text(f"You are {token}")]},
            "tools/call write": {"content": [text("Written")]},
        }
        unknown = {"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "No such method"}}
        answer = scripted(request, script)
        return self.reply(200, json.loads(answer) if answer else unknown)


class OAuthServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.issuer = ""
        """Another authorization server than itself."""
        self.shows_page = self.registers = self.accepts = True
        self.publishes = {}
        """Replaces parts of the authorization server's metadata."""
        self.secret = None
        self.withheld = set()
        """Scopes that are never given."""
        self.before_refresh = lambda: None
        """May block, and may give an error status."""
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.heard, self.calls, self.revoked, self.issued, self.grants = [], [], [], [], []

    @property
    def url(self):
        return f"{self.origin}/mcp"

    def approve(self, address):
        """What a browser would end on."""
        asked = dict(parse_qsl(urlsplit(address).query))
        assert (asked["redirect_uri"], asked["resource"]) == (self.clients[asked["client_id"]], self.url)
        self.codes[code := secrets.token_hex(12)] = asked
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def browse(self, address):
        """As a browser on this computer would."""
        httpx.get(self.approve(address), trust_env=False).raise_for_status()

    def token(self, form):
        if form.get("client_secret") != self.secret:
            return 401, {"error": "invalid_client"}
        if form["grant_type"] == "refresh_token":
            if status := self.before_refresh():
                return status, {}
            scope = self.refresh.pop(form["refresh_token"], None)  # Each works once.
        elif form["grant_type"] == "client_credentials":
            scope = form.get("scope", "")
        else:
            asked = self.codes.pop(form["code"], {})
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
            scope = asked.get("scope", "") if asked.get("code_challenge") == proof.decode() else None
        self.grants.append(form["grant_type"] if scope is not None else "refused")
        if scope is None:
            return 400, {"error": "invalid_grant"}
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = self.refresh[refresh] = scope = " ".join(set(scope.split()) - self.withheld)
        self.issued += access, refresh
        return 200, {"access_token": access, "refresh_token": refresh, "expires_in": 3600, "scope": scope}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # A test kills its client.


def address_in(words):
    return re.search(r"https?://\S+/authorize[^\s>]+", words)[0]
