import pytest

from tests.support.harness import js
from tests.support.mcp_servers import write_servers
from tests.support.oauth_server import OAuthServer
from tests.support.sandboxes import auto, bubblewrap  # noqa: F401 - They are fixtures.


@pytest.fixture
def guarded(berry):
    """A server `far` that wants a sign-in, and routines that use it."""
    with OAuthServer() as server:
        write_servers(berry.home.settings / "mcp.json", far={"url": server.url})
        berry.routines(
            whoami=js("return tools['mcp.far.whoami']({})", "mcp.far.*"),
            write=js("return tools['mcp.far.write']({})", "mcp.far.*"),
            talk={"tools": ["mcp.*"], "port": {"input": True, "output": True}},
        )
        yield server
