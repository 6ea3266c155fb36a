"""Making triggers, and calling webhooks on loopback."""

import hmac
import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.support.harness import js

SECRET = "hook-value-0123456789"
BEARER = {"Authorization": f"Bearer {SECRET}"}
CONFIG = '[secrets.hook]\nenv = "HOOK"\n'
GRANTS = ("runtime.trigger.create", "runtime.schedule.*", "files.write", "process.run")
MAKE = js("return tools['runtime.trigger.create'](input)", "runtime.trigger.create", "handle")
ECHO = js("await context.emit(input)", port={"output": True})


def signed(body, secret=SECRET):
    return {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}


def post(url, body, headers=BEARER, method="POST", **more):
    """Gives the status. A body that is not bytes is sent as JSON, and `more` are headers."""
    if not isinstance(body, bytes):
        body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **headers}
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=60)
    try:
        more = {name.replace("_", "-"): value for name, value in more.items()}
        connection.request(method, parts.path, body, {**headers, **more})
        return connection.getresponse().status
    finally:
        connection.close()
