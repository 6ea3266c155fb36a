"""Hooks at a session's start, on a message and at a turn's end."""

from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Summarised
from berry_tui.runtime.hooks.turns import MOST_CONTINUATIONS
from tests.support.harness import PORTS, calls, js, task
from tests.support.processes import until

NO_PASSWORDS = "grep -q 'hunter[2]' && { echo 'That holds a password.' >&2; exit 2; }; echo 'Ticket 7 is open.'"


async def test_a_sessions_start_is_told_once_and_again_after_a_summary(rig):
    rig.own(SessionStart=[("", f"{rig.logging}; echo 'The sprint ends today.'"), ("resume", "echo 'Welcome back.'")])
    await rig.turn("one", "two", "three", "summary", "four")
    await rig.berry.say("more " * 500)
    await rig.berry.restart()
    await rig.berry.say("after a rest")
    assert ["sprint" in told for told in rig.told] == [True, False, False]
    assert ["Welcome" in told for told in rig.told] == [False, False, True]
    await rig.berry.do(commands.Compact)
    await rig.berry.event(Summarised)
    await rig.berry.say("and now")
    assert [one["source"] for one in rig.logged] == ["startup", "compact"] and "sprint" in rig.told[-1]


async def test_a_refused_message_never_reaches_the_model(rig):
    rig.own(UserPromptSubmit=NO_PASSWORDS)
    await rig.open("fine")
    await rig.berry.say("log in with hunter2")
    assert "That holds a password." in rig.berry.events(Ended, name="lead")[0].error.message
    await rig.berry.do(commands.Retry)
    await rig.berry.event(Ended, 2, name="lead")
    await rig.berry.say("hello")
    (told,) = rig.told
    assert "hunter2" not in told and told.index("Ticket 7") < told.index("hello")


async def test_a_crash_lets_no_message_past_its_hook(rig):
    rig.own(UserPromptSubmit=f"touch {rig.log}; sleep 60")
    await rig.open("never said")
    await rig.berry.send("go")
    await until(rig.log.exists)
    await rig.berry.restart()
    assert "Send it again" in (await rig.berry.event(Ended, name="lead")).error.message and not rig.told


async def test_messages_that_come_during_work_are_screened_and_the_work_goes_on(rig):
    rig.own(UserPromptSubmit=NO_PASSWORDS)
    ask = js("return tools['runtime.user.request']({prompt: input})", "runtime.user.request")
    rig.berry.routines(lead={"tools": ["ask", task("job")], "port": PORTS}, ask=ask, job=ask)
    await rig.open(calls(job="later"), calls(ask="now"), "waiting", "heard", "done")
    await rig.berry.send("go")
    await rig.berry.question("now")
    await rig.berry.send("steer with hunter2")
    await rig.berry.send("steer left")
    await rig.berry.answer("yes", "now")
    await rig.berry.turn_end()
    await rig.berry.say("idle with hunter2")
    await rig.berry.restart()
    await rig.berry.say("idle and fine")
    await rig.berry.answer("yes", "later")
    await rig.berry.event(Ended, name="lead")
    told = "".join(rig.told)
    assert "hunter2" not in told and told.count("steer left") == told.count("idle and fine") == 1
    assert rig.notices.count("was not given to the model") == 2 and rig.berry.said[-1] == "done"


async def test_a_hook_keeps_a_turn_going_until_it_is_content(rig):
    rig.own(
        Stop=[
            ("", rig.logging),
            ("", rig.python("told['stop_hook_active'] or sys.exit(print('Run the tests.', file=sys.stderr) or 2)")),
        ]
    )
    await rig.turn("first", "second", "third", "fourth")
    assert [(one["last_assistant_message"], one["stop_hook_active"]) for one in rig.logged] == [
        ("first", False),
        ("second", True),
    ]
    assert "Run the tests." in rig.told[1]
    await rig.berry.say("again")
    assert not rig.logged[2]["stop_hook_active"]


async def test_a_hook_cannot_keep_a_turn_going_for_ever(rig):
    rig.own(Stop=rig.answering(decision="block", reason="More."))
    await rig.turn(*map(str, range(20)))
    assert len(rig.told) == MOST_CONTINUATIONS + 1 and "although they object" in rig.notices


async def test_a_single_run_has_these_hooks_and_its_helpers_do_not(rig):
    rig.own(SessionStart=rig.logging, UserPromptSubmit=rig.logging, Stop=rig.logging)
    rig.berry.routines(job={"tools": ["helper"]}, helper={})
    rig.berry.replies(job=[calls(helper="x"), "done"], helper=["helped"])
    assert await rig.berry.run("job", "do it") == "done"
    assert [one["hook_event_name"] for one in rig.logged] == ["SessionStart", "UserPromptSubmit", "Stop"]
    assert rig.logged[1]["prompt"] == "do it"


async def test_a_hook_keeps_a_turn_going_while_the_model_works(rig):
    rounds = MOST_CONTINUATIONS + 2
    rig.own(Stop=f"grep -q '\"{rounds}\"' || exit 2")
    write = lambda n: calls(("files.write", {"path": str(n), "content": ""}))  # noqa: E731
    await rig.turn(*(reply for n in range(rounds + 1) for reply in (write(n), str(n))))
    assert rig.berry.said[-1] == str(rounds) and "although" not in rig.notices


async def test_a_hook_finds_the_last_answer_in_its_transcript(rig):
    last = "print(json.loads(open(told['transcript_path']).readlines()[-1])['message']['content'][0]['text'])"
    rig.own(Stop=f"{rig.python(last)} > {rig.log}")
    await rig.turn(answer := 'All "done".\n$HOME \\ é')
    assert rig.log.read_text() == f"{answer}\n"
