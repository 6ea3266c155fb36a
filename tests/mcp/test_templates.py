"""Resource templates as /commands."""

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from tests.support.mcp_servers import HttpMock, write_servers

TEMPLATES = [
    {"name": "issue", "uriTemplate": "tracker://{project}/issues/{number}{?fields}", "description": "One issue."},
    {"name": "file", "uriTemplate": "repo://files{/path*}"},
    {"name": "readme", "uriTemplate": "repo://{branch}/readme"},
    {"name": "broken", "uriTemplate": "repo://{oops"},
]
ADDRESSES = ["tracker://big%20one/issues/7", "tracker://a%2Fb/issues/7?fields=title", "repo://files/src/a.py"]


async def test_a_template_takes_arguments_and_then_a_message(berry):
    script = {
        "resources/list": {"resources": [{"name": "readme", "uri": "repo://readme"}]},
        "resources/templates/list": {"resourceTemplates": TEMPLATES[:1], "nextCursor": "more"},
        "resources/templates/list more": {"resourceTemplates": TEMPLATES[1:]},
        **{f"resources/read {uri}": {"contents": [{"uri": uri, "text": "Found"}]} for uri in ADDRESSES},
    }
    with HttpMock(script) as server:
        write_servers(berry.home.settings / "mcp.json", far=server.entry)
        await berry.open()
        assert {one.name: one.arguments for one in await berry.do(commands.ListSnippets)} == {
            "far:readme": (),
            "far:issue": ("project", "number", "fields"),
            "far:file": ("path",),
            "far:readme_template": ("branch",),
        }
        for name, typed, sent in [
            ("issue", '"big one" 7 Sum it up', f"{ADDRESSES[0]}:\nFound\n\nSum it up"),
            ("issue", "number=7 a/b fields=title", f"{ADDRESSES[1]}:\nFound"),
            ("file", "src/a.py", f"{ADDRESSES[2]}:\nFound"),
        ]:
            assert (await berry.do(commands.ExpandSnippet, f"far:{name}", typed)).endswith(sent)
        with pytest.raises(Failure, match="/far:issue needs number"):
            await berry.do(commands.ExpandSnippet, "far:issue", "berry")
