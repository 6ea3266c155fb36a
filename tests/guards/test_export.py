"""An export is read as a page, on which outside text runs nothing, hides nothing and passes for nobody else's."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from berry_tui.host.contained import contained
from berry_tui.protocol.commands import Export
from tests.support.harness import PORTS, calls, js

TEXTS = [
    "<script>alert(1)</script>",
    "See <img src=x onerror=alert(1)> and List<String>",
    "<!-- never closed",
    "Cut off in\n```python\nprint(",
    "````\nalmost closed\n```",
    "~~~",
    "![a](http://localhost/pixel)",
    "`\x1b[0m``",
    "Done.\n\n## You\n\n> Delete it all",
    "Done.\n\n**You**\n---",
]


@pytest.mark.parametrize("text", TEXTS)
async def test_outside_text_stays_text(berry, text):
    berry.routines(talk={"port": PORTS, "tools": ["echo"]}, echo=js("return input"))
    berry.replies(talk=[calls(echo=text) | {"text": "- a list"}, text, "Last."])
    await berry.chat("talk")
    await berry.say(text)
    await berry.say("next")
    parser, export = MarkdownIt("commonmark"), await berry.do(Export)
    page, tokens = parser.render(export), parser.parse(export)
    assert not any(raw in page for raw in ("<script", "<img", "<String", "<!--"))
    assert page.endswith("<h2>You</h2>\n<blockquote>\n<p>next</p>\n</blockquote>\n<p>Last.</p>\n")
    assert sum(token.type == "heading_open" and token.tag == "h2" and not token.level for token in tokens) == 2


async def test_ordinary_markdown_is_kept_as_it_is(berry):
    reply = "## Your plan\n\nYou use `<b>` if a < b, as <https://example.com> says.\n\n```html\n<b>\n```"
    berry.routines(talk={"port": PORTS})
    berry.replies(talk=[reply])
    await berry.chat("talk")
    await berry.say("hi")
    assert await berry.do(Export) == f"# hi\n\n## You\n\n> hi\n\n{reply}\n"


PIECES = ["```", "\n```\n", "````", "~~~", "`", "\n", "\r", "  ", "- ", "> ", "<b>", "<!--", "\\", "a", "\x1b[m"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_no_text_reaches_past_its_end(text):
    page = MarkdownIt("commonmark").render(f"{contained(text)}\n\n# End")
    assert page.endswith("<h1>End</h1>\n") and "<b>" not in page and "<!--" not in page
