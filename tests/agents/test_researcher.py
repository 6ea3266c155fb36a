import json

import pytest

from tests.support.model_apis import tool_names
from tests.support.model_server import Call, Whole

FILLER = "".join(f"<p>Paragraph {number} is about the harbour.</p>" for number in range(2000))
PAGE = f'<html><body>{FILLER}<p>A single <a href="/f">fare</a> is <b>4 crowns</b> on weekdays.</p></body></html>'
QUOTE = "A single fare is 4 crowns on weekdays."


def model(study, quote=QUOTE):
    """Plays every routine. As a reader it offers the quote whatever it was shown."""

    def respond(body):
        instructions = body["messages"][0]["content"]
        if "researcher_study" in tool_names(body):
            return Call("researcher_study", study) if len(body["messages"]) == 2 else "Noted."
        if "Split it" in instructions:
            parts = [{"question": question, "query": "fare", "words": ["fare"]} for question in ("Fare?", "When?")]
            return json.dumps({"parts": parts})
        if "copy one unbroken" in instructions:
            return json.dumps({"findings": [{"quote": quote, "claim": "It is 4 crowns."}]})
        if "short paragraphs" in instructions:
            return json.dumps({"paragraphs": [{"text": "Four crowns.", "findings": [1, 2]}]})
        return "true"

    return respond


async def research(berry, server, **settings):
    server.pages["/v1/fares"] = Whole(PAGE.encode(), headers={"Content-Type": "text/html"})
    server.pages["/v1/news"] = Whole(b"<p>The pier is painted.</p>", headers={"Content-Type": "text/html"})
    await berry.chat("researcher", **settings)
    await berry.say("What is the fare?")


async def report_of(berry):
    await berry.until(lambda: not berry.state.runs)
    [report] = [text for text in berry.said if text != "Noted."]
    return report


async def test_it_searches_and_cites_the_page_that_holds_the_quote(berry):
    server = berry.serve(model({"question": "What is the fare?"}))
    server.configure(berry.home, rest=f'[search]\nservice = "searxng"\nbase_url = "{server.url}"')
    hits = [{"title": name, "url": f"{server.url}/{name}", "content": ""} for name in ("news", "fares", "gone")]
    server.pages["/v1/search"] = {"results": hits}
    await research(berry, server, grants=(f"web.*:127.0.0.1:{server.server_port}",))
    answer, _, limits = (await report_of(berry)).partition("### Limits")

    assert answer == f"Four crowns. [1]\n\n### Sources\n\n1. <{server.url}/fares>: “{QUOTE}”\n\n"
    assert f"Could not use {server.url}/gone" in limits
    assert "did not bear them out: 2" in limits
    assert server.visits.count("/v1/fares") == 1
    assert max(len(json.dumps(body)) for body in server.requests) < 16_000
    assert berry.state.surfaces["research"].data == {
        "stage": "Done",
        "percent": 100,
        "rows": [{"question": part, "read": "3/3", "total": 3, "findings": 1} for part in ("Fare?", "When?")],
    }


@pytest.mark.parametrize("quote", ["A single fare is 5 crowns on weekdays.", "fare", "** ** ** ** ** ** **"])
async def test_a_quote_that_is_false_or_says_nothing_is_never_cited(berry, workspace, quote):
    (workspace / "fares.txt").write_text(QUOTE)
    await research(berry, berry.serve(model({"question": "Fare?", "sources": ["fares.txt"]}, quote)))
    report = await report_of(berry)
    assert report.startswith("I found no answer")
    assert "No search service is set up" in report
    assert "researcher.verify" not in berry.path


@pytest.mark.ripgrep
async def test_a_refused_page_is_not_fetched_and_a_folder_serves_instead(berry, workspace):
    (workspace / "notes").mkdir()
    (workspace / "notes" / "ferry.md").write_text(QUOTE)
    server = berry.serve()
    server.respond = model({"question": "Fare?", "sources": [f"{server.url}/fares", "notes"], "search": False})
    await research(berry, server)
    await berry.answer(decline=True)
    report = await report_of(berry)
    assert "1. notes/ferry.md:1:" in report
    assert "did not allow web.fetch" in report
    assert "/v1/fares" not in server.visits
