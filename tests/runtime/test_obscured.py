"""What is typed into a field that hides its text reaches the agent, and is not shown afterwards."""

import pytest

from berry_tui.protocol import commands
from tests.support.harness import js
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
    assert PASSWORD not in repr((subjects, runs, transcript))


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
