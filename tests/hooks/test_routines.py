"""A routine as a hook."""

import asyncio

import pytest

from berry_tui.protocol.events import Ended
from tests.support.harness import calls, js, run_command

WRITE = calls(("files.write", {"path": "a.txt", "content": "text"}))


async def test_a_routine_refuses_a_call_or_adds_to_its_result(rig):
    rig.configure(
        {"on": "before_tool", "tools": ["files.*"], "routine": "guard"},
        {"on": "after_tool", "routine": "remark"},
    )
    rig.berry.routines(
        guard=js("if (input.input.path.endsWith('.lock')) return {refuse: 'It is generated.'}"), remark={}
    )
    rig.berry.replies(
        lead=[calls(("files.write", {"path": "a.lock", "content": ""})), WRITE, "done"], remark=["Terse."]
    )
    await rig.berry.chat("lead", mode="accept-edits")
    await rig.berry.say("go")
    assert "Hook guard: It is generated." in rig.told[1] and "Hook remark: Terse." in rig.told[2]
    assert [path.name for path in rig.folder.iterdir()] == ["a.txt"] and "created" in rig.berry.told("remark")[0]


async def test_its_own_calls_ask_set_off_no_hook_and_go_on_after_a_crash(rig):
    rig.configure({"on": "after_tool", "routine": "tidy"})
    tidy = """await tools['files.edit']({path: input.input.path, old: 'text', new: 'Text.'});
    return (await tools['process.run']({command: 'echo ran | tee -a ../log'})).output"""
    rig.berry.routines(tidy=js(tidy, "files.edit", "process.run"))
    await rig.open(WRITE, "done", grants=("files.*",))
    await rig.berry.send("go")
    await rig.berry.question("Allow tidy")
    rig.configure()
    rig.berry.routines(tidy=js("return 'edited since'"))
    await rig.berry.restart()
    await rig.berry.answer("once")
    await rig.berry.turn_end()
    assert (rig.folder / "a.txt").read_text() == "Text." and rig.log.read_text() == "ran\n"
    assert "Created a.txt" in rig.told[1] and "Hook tidy: ran" in rig.told[1]


@pytest.mark.parametrize(
    ("routine", "words"),
    [
        (None, "no agent named 'guard'"),
        (js("throw new Error('broken')"), "broken"),
        (js("return {allow: true}"), "unknown field `allow`"),
        (js("for (;;) await tools['files.list']({})", "files.list"), "deadline"),
    ],
)
async def test_a_guard_that_gives_no_answer_refuses(rig, routine, words):
    rig.configure({"on": "before_tool", "routine": "guard", **({"timeout": 0.3} if words == "deadline" else {})})
    rig.berry.routines(**{"guard": routine} if routine else {})
    await rig.turn(WRITE, "done")
    assert words in rig.berry.events(Ended, name="files.write")[0].error.message and "config.toml" in rig.notices
    assert not (rig.folder / "a.txt").exists()


async def test_routines_hear_of_a_turns_points(rig):
    rig.configure(*({"on": event, "routine": "echo"} for event in ("session_start", "message", "turn_end")))
    rig.berry.routines(echo=js("return {notice: JSON.stringify(input)}"))
    await rig.turn("done")
    assert rig.notices.splitlines() == [
        'Hook echo: {"event":"session_start","start":"new"}',
        'Hook echo: {"event":"message","message":"go"}',
        'Hook echo: {"event":"turn_end","answer":"done"}',
    ]


async def test_a_case_is_recorded_and_played_without_hooks(rig):
    rig.own(PreToolUse=rig.logging)
    rig.configure({"on": "after_tool", "routine": "remark"})
    rig.berry.routines(job=js("return (await tools['files.list']({})).entries.length", "files.list"), remark={})
    rig.berry.replies(remark=["Terse."])
    await rig.berry.run("job")
    arguments = "test", "--record", rig.berry.session, "--path", rig.berry.source
    done = await asyncio.to_thread(run_command, *arguments, cwd=rig.folder)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "remark" not in (rig.berry.source / "job.test.yaml").read_text() and len(rig.logged) == 1


async def test_the_doctor_names_a_hook_whose_routine_is_missing(rig):
    rig.configure({"on": "before_tool", "routine": "gaurd"})
    assert "the hook gaurd fails. There is no agent named" in " ".join(run_command("doctor").stdout.split())
