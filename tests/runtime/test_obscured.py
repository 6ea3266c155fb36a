"""What is typed into a field that hides its text reaches the agent, and is not shown afterwards."""

import pytest

from berry_tui.base.failure import Failure
from berry_tui.host.phone import asking
from berry_tui.protocol import commands
from berry_tui.protocol.events import Requested
from berry_tui.protocol.frames import Waiting
from berry_tui.store.listing import open_requests
from berry_tui.store.search import search
from tests.support.harness import PORTS, js, run_command
from tests.support.surfaces import at, part

PASSWORD = "hunter2"
ASK = "runtime.user.request"


async def test_a_press_gives_the_text_to_its_tool_and_to_no_list(berry):
    event = {"name": "go", "context": {"password": at("/password")}}
    components = [
        part("root", "Column", children=["field", "go"]),
        part("field", "TextField", label="Password", variant="obscured", value=at("/password")),
        part("go", "Button", child="words", action={"event": event}),
        part("words", "Text", text="Sign in"),
    ]
    berry.routines(
        top=js("await tools['runtime.ui.publish'](input)", "runtime.ui.publish", "enter"),
        enter=js(f"await tools['{ASK}']({{prompt: `Is it ${{input.password.length}} long?`}})", ASK),
    )
    surface = {"surface": "door", "components": components, "data": {}, "actions": {"go": {"call": "enter"}}}
    await berry.result(await berry.start("top", surface))
    await berry.do(commands.Press, "door", 1, "go", "", {"password": PASSWORD})
    assert (await berry.question()).prompt == "Is it 7 long?"
    subjects = [work.subject for work in berry.follower.state.work.values()]
    runs, transcript = await berry.do(commands.ListRuns), await berry.do(commands.Export)
    assert subjects and len(runs) == 2 and "Sign in" in transcript
    assert PASSWORD not in repr((subjects, runs, transcript, await berry.do(commands.Export, "json"), berry.trace()))


@pytest.mark.parametrize("field", [{"format": "password"}, {"writeOnly": True}, {"$ref": "#/$defs/secret"}])
async def test_a_forms_password_reaches_the_asker_and_not_the_transcript(berry, field):
    login = {"properties": {"user": {"type": "string"}, "password": field}}
    schema = {"type": "object", "properties": {"logins": {"items": login}}, "$defs": {"secret": {"format": "password"}}}
    berry.routines(ask=js(f"return (await tools['{ASK}'](input)).value.logins[0].password.length", ASK))
    run = await berry.start("ask", {"prompt": "Who are you?", "schema": schema})
    await berry.answer({"logins": [{"user": "rita", "password": PASSWORD}]})
    assert await berry.result(run) == len(PASSWORD)
    transcript = await berry.do(commands.Export)
    assert "rita" in transcript and PASSWORD not in transcript


FORM = {"type": "object", "properties": {"user": {"type": "string"}, "password": {"format": "password"}}}
CARELESS = f"""await context.receive();
    const {{value}} = await tools['{ASK}']({{prompt: 'Who are you?', schema: {FORM}}});
    console.log(JSON.stringify(value));
    await context.emit(`welcome ${{value.user}}`);
    await context.emit(`welcome with ${{value.password}}`);
    await tools['{ASK}']({{prompt: `Is it ${{value.password}}?`}});
    await context.emit(`signed in: ${{value.password.startsWith('hunter')}}`);
    await context.receive();"""


async def test_a_password_that_the_agent_repeats_survives_a_crash_and_leaves_the_journal_nowhere(berry, workspace):
    berry.routines(desk=js(CARELESS, ASK, port=PORTS))
    await berry.chat("desk")
    await berry.send("go")
    await berry.answer({"user": "rita", "password": f'{PASSWORD}"x'})
    await berry.question("Is it")
    await berry.restart()
    database = berry.host.services.database
    (waiting,) = await open_requests(database)
    await berry.answer("yes", "Is it")
    await berry.turn_end()
    assert berry.said[-1] == "signed in: true"
    fork = await berry.do(commands.Fork)
    assert not await search(database, PASSWORD, 5) and len(await search(database, "welcome", 5)) == 2
    texts = [repr(waiting), await berry.do(commands.Export), await berry.do(commands.Export, "json")]
    for words in (["trace", berry.session], ["trace", berry.session, "--json"], ["export", fork, "--json"]):
        texts.append(run_command(*words, cwd=workspace).stdout)
    case = run_command("test", "--record", berry.session, "--to", "a.test.yaml", "--path", berry.source, cwd=workspace)
    texts.append(case.stdout + case.stderr + "".join(file.read_text() for file in workspace.glob("a.test.yaml")))
    for text in texts:
        assert "Is it" in text or "rita" in text, text
        assert PASSWORD not in text


def test_the_phone_cannot_answer_a_form_with_a_password():
    waiting = Waiting("session", "Title", Requested("1.1", "desk", "Who are you?", schema=FORM))
    with pytest.raises(Failure, match="at a terminal"):
        asking.written(waiting, '{"password": "a"}')
