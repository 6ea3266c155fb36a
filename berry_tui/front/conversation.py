"""The commands about this session's conversation and its runs."""

import re
import time
from collections.abc import Container

from berry_tui.base.failure import Failure
from berry_tui.base.hints import aimed
from berry_tui.base.text import count, one_line
from berry_tui.front.front_end import AS_MESSAGE, FrontEnd, Option
from berry_tui.front.wording import ago, dollars
from berry_tui.protocol import commands, entries
from berry_tui.protocol.events import STOPPED_BY_HAND
from berry_tui.protocol.frames import Page, Progress

FOUND_LINES = 20
"""/find lists this many, where the conversation cannot be scrolled to them."""

CALL_ID = re.compile(r"[0-9]+(\.[0-9]+)*")


async def say(front: FrontEnd, text: str) -> None:
    await front.send(text)


async def retry(front: FrontEnd, _: str) -> None:
    await front.request(commands.Retry(front.session), mends=True)


async def compact(front: FrontEnd, wishes: str) -> None:
    client = front.follower.client
    client.deliver(Progress("Summarising the conversation…"))
    try:
        await front.request(commands.Compact(front.session, wishes))
    finally:
        client.deliver(Progress())


async def usage(front: FrontEnd, _: str) -> None:
    state, window = front.follower.state, front.follower.readiness.context
    share = f" of {window:,} ({state.context_tokens / window:.0%})" if window else ""
    cost = f"It has cost {dollars(state.cost)}, tasks included." if state.cost else "No cost is known."
    front.say(f"At the last reply the conversation was {count(state.context_tokens, 'token')}{share}. {cost}")


def snippet_command(snippet: commands.Snippet, taken: Container[str]) -> str:
    """What to type for a snippet, given Berry's own /commands."""
    return f"/{snippet.other_names[0] if snippet.other_names and f'/{snippet.name}' in taken else snippet.name}"


async def snippets(taken: Container[str], front: FrontEnd, _: str) -> None:
    lines = [
        f"{one_line(' '.join((snippet_command(one, taken), *map(str.upper, one.arguments))))}  "
        f"{one_line(one.description)}"
        for one in await front.request(commands.ListSnippets(front.session))
    ]
    front.show("Skills, prompts and resources", lines or ["There are no skills, and no MCP prompts or resources."])


async def find(front: FrontEnd, text: str) -> None:
    if not text:
        raise Failure("usage", "Give the text to find too, as in /find release notes.")
    front.require_stored()
    found: list[str] = []
    page, before = Page(more=True), front.follower.state.seq + 1
    while page.more and len(found) <= FOUND_LINES:
        page = await front.request(commands.Older(front.session, before))
        before = page.events[0].seq if page.events else 0
        found[:0] = [line for entry in entries.entries_of(page.events) for line in _lines_with(text, entry)]
    cut = [f"These are the last {FOUND_LINES}. Give more of the text to find earlier ones."]
    front.show("Found", [*found[-FOUND_LINES:], *cut * (len(found) > FOUND_LINES)] or ["Not found."])


def _lines_with(text: str, entry: entries.Entry) -> list[str]:
    if isinstance(entry, entries.ToolUse):
        body = entries.tool_line(entry)
    else:
        body = f"{entry.question} → {entry.answer}" if isinstance(entry, entries.Answer) else entry.text
    lead = "you:" if isinstance(entry, entries.Message) else "agent:"
    matches = (re.search(re.escape(text), line, re.IGNORECASE) for line in body.splitlines())
    return [f"{lead} {one_line(match.string[max(0, match.start() - 80) :])}" for match in matches if match]


async def list_runs(front: FrontEnd) -> list[Option]:
    front.require_stored()
    runs, state, now = await front.request(commands.ListRuns(front.session)), front.follower.state, time.time()

    def option(run: commands.RunInfo) -> Option:
        row = Option(f"/runs {run.call}", run.name, run.input, ago(now - run.at))
        if run.call in state.runs:
            failed = state.is_main(run.call) and state.failed and not state.gist.excused
            return row._replace(note="✗ failed · open" if failed else "● open", urgent=failed)
        if run.error and run.error.code in STOPPED_BY_HAND:
            return row._replace(note=f"■ stopped · {row.note}")
        if run.error:
            reason = " · ".join(filter(None, (one_line(run.input, 40), run.error.message)))
            return row._replace(description=reason, note=f"✗ failed · {row.note}", urgent=True)
        return row

    return list(map(option, runs))


async def show_run(front: FrontEnd, call: str) -> None:
    from berry_tui.front.run_path import RunPath

    if not CALL_ID.fullmatch(call):
        raise Failure("usage", f"/runs takes nothing after it but an id from its list. {AS_MESSAGE}")
    front.require_stored()
    path = RunPath(await front.request(commands.Trace(front.session, call)))
    if not path.rows:
        raise Failure("usage", f"There is no run {one_line(call, 20)}. /runs lists them.")
    whole = aimed(f"berry trace {front.session} has each request as it was sent.")
    front.show(path.title, [one_line(path.title), *path.text_lines(), whole])
