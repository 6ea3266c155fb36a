"""The states of the screen that have snapshots. Each scene plays a host, and presses the keys that lead there."""

from berry_tui.base.problem import Problem
from berry_tui.protocol import commands as ask
from berry_tui.protocol import events as e
from berry_tui.protocol import frames
from berry_tui.protocol.overview import Glance
from berry_tui.protocol.review import FileChange, FileDiff, Hunk, Review, TaskChanges, TurnChanges
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Choice
from berry_tui.protocol.work import Stream
from berry_tui.runtime.trace import Tracer

NOW = 1_800_000_000.0
DIFF = """--- a/notes.py
+++ b/notes.py
@@ -4,3 +4,3 @@
 def title(release):
-    return "Version " + release.number
+    return f"Berry {release.number}"
"""
REPLY = "The title now names the product. Two things are left:\n\n- **Links**: `check_links` is on it.\n- The tone."
SCENES = {}


def scene(play):
    SCENES[play.__name__] = play
    return play


def talk(host, *, ended=True):
    usage = e.Usage(9000, 600, cost=0.04)
    parts = [{"text": "Draft the release note from @CHANGELOG.md"}, {"text": "…", "name": "CHANGELOG.md"}]
    host.tell(
        e.Titled("Release notes"),
        e.RunStarted("1", "assistant", "a", "v", "chat", {}, {"parts": parts}, "user", shown=True, at=NOW - 90),
        e.Entered("1", "assistant", "a"),
        e.Started("1.2", "files.edit", input={"path": "notes.py"}, shown=True),
        e.Ended("1.2", "files.edit", {"diff": DIFF}, seconds=0.004, shown=True),
        e.Asked("1.3", "assistant", "qwen3", shown=True),
        e.Replied("1.3", "assistant", "qwen3", REPLY, usage=usage, shown=True),
        *[e.TurnEnded()] * ended,
    )


def background(host):
    talk(host)
    host.tell(
        e.Started("1.4", "prepare_note", "p", "Write it for users", task=True, at=NOW - 12),
        e.Entered("1.4", "prepare_note", "p"),
        e.Started("1.4.1", "compose_note", "c", at=NOW - 9),
        e.Entered("1.4.1", "compose_note", "c"),
        e.Asked("1.4.1.1", "compose_note", "qwen3"),
        e.RunStarted("20", "npm run dev", "a", "v", "side", {}, {"command": "npm run dev"}, "process", at=NOW - 75),
        e.Started("20.1", "process.start", input={"command": "npm run dev"}),
        e.Started("1.6", "process.run", input={"command": "git push origin v2"}),
        e.Ended("1.6", "process.run", error=Problem("outcome_unknown", "Cut short.")),
        e.Scheduled(e.Schedule(id="s1", name="watch_issues", interval=300, next=NOW + 240)),
        e.Scheduled(e.Schedule(id="s2", name="weekly_digest", cron="0 9 * * 1", status="paused")),
    )


async def request(screen, host, prompt, *keys, **fields):
    talk(host)
    host.tell(e.Requested("1.9", "check_links", prompt, **fields))
    await screen.shows("tab to answer")
    await screen.press("tab", *keys)


def choices(*labels):
    return tuple(e.Choice(label, *label.split("|")) for label in labels)


@scene
async def welcome(screen, host):
    await screen.shows("assistant: Reads")


@scene
async def conversation(screen, host):
    talk(host, ended=False)
    host.tell(e.Configured(e.Settings("/project", mode="accept-edits")))
    host.tell(e.Started("1.4", "process.run", input={"command": "pytest -q"}, shown=True))
    host.deliver(frames.Printed("1.4", "tests/test_notes.py ....\ntests/test_links.py .."))
    await screen.shows("test_links")


@scene
async def commands(screen, host):
    talk(host)
    host.answers[ask.ListSnippets] = [ask.Snippet("review", "Review a pull request", ("number",))]
    await screen.type("/re")
    await screen.shows("/review")


@scene
async def work(screen, host):
    background(host)
    await screen.shows("Work")
    await screen.press("tab")
    await screen.shows("cut short")


@scene
async def task(screen, host):
    await work(screen, host)
    await screen.press("down", "enter")
    await screen.until(lambda: host.sent(ask.Follow))
    past = [
        e.Read("1.4.0", "user", "Write it for users", shown=True),
        e.Started("1.4.2", "files.read", input={"path": "CHANGELOG.md"}, shown=True),
        e.Ended("1.4.2", "files.read", "text", seconds=0.002, shown=True),
    ]
    stream = Stream("prepare_note", NOW, True, ["## Berry 2.0\n\nAgents now **stay** when you"])
    host.deliver(frames.Followed("1.4", host.seq, frames.Page(past), {"1.4.3": stream}))
    await screen.shows("Agents now stay")


@scene
async def run(screen, host):
    def exchange(call, name, instructions, sent, text):
        return [
            e.Read(call, "input", sent, thread=call),
            e.Asked(call, name, "qwen3", instructions, thread=call),
            e.Replied(call, name, "qwen3", text, usage=e.Usage(412, 3), thread=call),
        ]

    happened = [
        e.RunStarted("1", "draft", "draft", "v", "run", {}),
        e.Entered("1", "draft", "draft", "Write the release note"),
        e.Started("1.1", "files.read", input={"path": "CHANGELOG.md"}),
        e.Ended("1.1", "files.read", "# Changes"),
        *exchange("1.2", "draft", "Write clearly.", "Write the release note", "Berry 2.0 is here."),
        e.Entered("1", "review", "review", "Berry 2.0 is here."),
        *exchange("1.3", "review", "Decide whether the note is ready.", "Berry 2.0 is here.", '"accept"'),
        e.Entered("1", "publish", "publish", "accept"),
        e.Started("1.4", "process.run", input={"command": "gh release create"}),
        e.Ended("1.4", "process.run", error=Problem("process", "Not logged in.")),
        e.Ended("1", "publish", "Saved as a draft."),
    ]
    tenths = [0, 0, 1, 2, 3, 3, 41, 42, 43, 43, 55, 56, 57, 78, 80]
    for seq, (event, tenth) in enumerate(zip(happened, tenths, strict=True), 1):
        event.seq, event.at = seq, NOW + tenth / 10
    tracer, kinds = Tracer(), {"draft": "generator", "review": "classifier", "publish": "code"}
    host.answers[ask.Trace] = [
        line | {"kind": kinds[line["routine"]]} if line["event"] == "enter" else line
        for event in happened
        for line in tracer.apply(event)
    ]
    talk(host)
    await screen.shows("The tone.")
    await screen.press("ctrl+r")
    await screen.shows("chose")
    await screen.press(*["down"] * 4)


@scene
async def choice(screen, host):
    options = choices("Remove them|The text stays", "Keep them")
    await request(screen, host, "Three links are dead.", choices=options, other=True)


@scene
async def several(screen, host):
    options = choices("Linux", "macOS", "Windows|Through WSL")
    await request(screen, host, "Which platforms?", "space", "down", choices=options, multiple=True)


@scene
async def text(screen, host):
    await request(screen, host, "What is this release called?", *"Bramble")


@scene
async def form(screen, host):
    properties = {
        "version": {"type": "string", "title": "Version", "default": "2.0"},
        "draft": {"type": "boolean", "title": "Keep it as a draft"},
    }
    await request(screen, host, "How shall it go out?", schema={"type": "object", "properties": properties})
    await screen.shows("Version")


@scene
async def permission(screen, host):
    options = choices("Yes, once", "Yes, for this session|notes.py", "No")
    fields = {"reason": "permission", "detail": DIFF, "detail_language": "diff", "choices": options, "other": True}
    await request(screen, host, "files.edit wants to change notes.py", **fields)


@scene
async def trust(screen, host):
    host.deliver(frames.Ready("assistant", model="qwen3", untrusted=("MCP server db: npx db-server", "Agent deploy")))
    await screen.shows("db-server")


@scene
async def permissions(screen, host):
    host.answers[ask.ListGrants] = [
        ask.Grant("process.run:pytest", "session"),
        ask.Grant("web.fetch:docs.python.org", "always"),
        ask.Grant("process.run:git push", "denied"),
    ]
    talk(host)
    await screen.type("/permissions\n")
    await screen.shows("git push")


@scene
async def surface(screen, host):
    components = [
        {"id": "root", "component": "Column", "children": ["done", "go"]},
        {"id": "done", "component": "Progress", "label": "Checks", "value": 6, "max": 9},
        {"id": "label", "component": "Text", "text": "Publish"},
        {"id": "go", "component": "Button", "child": "label", "action": {"event": {"name": "ship"}}},
    ]
    background(host)
    host.tell(e.Published("release_checklist", 1, components, {}, {"ship": {"send": True}}))
    await screen.shows("Work")
    await screen.press("tab", "tab")
    await screen.shows("Publish")


def listed(host):
    def row(name, title, agent, folder, state, doing, **more):
        return ask.SessionInfo(name, title, agent, folder, NOW, state=state, doing=doing, **{"since": NOW - 90, **more})

    host.rows = [
        row("played", "Release notes", "assistant", "/project", "done", "They are written.", cost_today=0.42),
        row("b", "Watch the release build", "watcher", "/project", "needs_you", "Run rm -r build?", requests=1),
        row("c", "Release cadence elsewhere", "researcher", "/papers", "working", "Thinking", cost_today=1.5),
        row("d", "Flaky login test", "assistant", "/project", "failed", "The provider refused the key.", unread=True),
        row("e", "Morning briefing", "briefing", "/notes", "waiting", "Sent.", next=NOW + 3600, scheduled=True),
        row("f", "Old plans", "chat", "/notes", "done", "Good luck.", since=NOW - 900_000),
    ]
    choices = Choice("yes", "Yes"), Choice("no", "No")
    request = e.Requested("3.1", "watcher", "Run rm -r build?", "permission", choices=choices, at=NOW)
    said = e.Noted("The build has failed twice.", seq=1, shown=True)
    host.glances["b"] = Glance(SessionState("b", requests={"3.1": request}), frames.Page([said]))


@scene
async def overview(screen, host):
    listed(host)
    await screen.press("ctrl+n")
    await screen.shows("failed twice", "tab to answer")


@scene
async def search(screen, host):
    listed(host)
    host.answers[ask.Search] = [ask.Hit(host.rows[3], 7, "…it fails only in the release build, because the clock…")]
    await screen.type("/sessions release\n")
    await screen.shows("it fails only", "tab to answer")


@scene
async def models(screen, host):
    host.answers[ask.ListModels] = [
        ask.ModelOffer("qwen3", "On this network · 32K context"),
        ask.ModelOffer("local/standard", "Runs on this machine", 2_600_000_000),
        ask.ModelOffer("local/tiny", "For trying Berry out", 270_000_000),
    ]
    await screen.type("/model\n")
    await screen.shows("270 MB")


@scene
async def review(screen, host):
    notes, test = FileChange("notes.py", "changed", added=1, removed=1), FileChange("test_notes.py", "added", added=9)
    logo = FileChange("logo.png", "removed", note="binary", unsure=True)
    turns = [
        TurnChanges(9, "Name the product", [notes, test], [TaskChanges("1.4", "worker tests", [test])]),
        TurnChanges(2, "Tidy up", [logo], []),
    ]
    host.answers[ask.ListChanges] = Review([logo, notes, test], turns)
    host.answers[ask.ReadDiff] = [FileDiff(notes, [Hunk("h", 4, 4, DIFF.splitlines(True)[3:])])]
    talk(host)
    await screen.type("/diff\n")
    await screen.shows("def title")
