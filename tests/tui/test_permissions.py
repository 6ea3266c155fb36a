from berry_tui.protocol.commands import Rename, Send, SetMode, Trust
from berry_tui.protocol.frames import Ready
from tests.support.sandboxes import why_no_sandbox
from tests.tui.screen import call


async def test_a_grant_is_added_used_and_revoked(berry):
    run = call("process.run", {"command": "echo hi"})
    async with berry(lead=[run, {"text": "Ran."}, run]) as screen:
        await screen.type("/permissions process.run\n")
        await screen.shows("+ Allow process.run")
        await screen.press("enter")
        await screen.shows("❯ process.run", "revoke")
        await screen.press("escape")
        await screen.type("go\n")
        await screen.shows("Ran.")
        await screen.type("/permissions\n")
        await screen.shows("❯ process.run")
        await screen.press("ctrl+x")
        await screen.shows("Nothing has been granted.")
        await screen.press("escape")
        await screen.type("again\n")
        await screen.shows("PERMISSION", "needs you")


async def test_the_modes_go_round(berry):
    async with berry() as screen:
        for mode in ("accept-edits", "read-only", *["auto"] * (not why_no_sandbox()), "ask"):
            await screen.press("ctrl+p")
            await screen.shows(f"─ {mode} ─")
        await screen.type("/mode yolo\n")
        await screen.shows("The modes are")


async def test_the_trust_question_takes_no_key_and_can_be_put_off(played, host):
    host.ready = Ready("assistant", untrusted=("MCP server db",))
    async with played() as screen:
        await screen.shows("Trust /project?", "MCP server db")
        await screen.type("2 things\n")
        await screen.until(lambda: host.sent(Send))
        await screen.press("tab", "enter")
        await screen.hides("MCP server db")
        assert not host.sent(Trust)
        await screen.type("/trust\n")
        await screen.shows("❯ 1 Not now")
        await screen.press("2")
        await screen.until(lambda: [one.trusted for one in host.sent(Trust)] == [True])


async def test_a_skill_is_in_the_menu_and_is_sent_expanded(berry, home):
    skill = home.settings / "skills" / "brew-tea" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: brew-tea\ndescription: Makes a pot\n---\nBoil water.\n")
    async with berry(lead=[{"text": "Poured.", "when": "Boil water"}]) as screen:
        await screen.type("/br")
        await screen.shows("Makes a pot")
        await screen.type("\ngreen\n")
        await screen.shows("Poured.", "green")


async def test_compact_summarises(berry):
    async with berry(lead=[{"text": "Hello."}, {"text": "They said hi."}]) as screen:
        await screen.type("hi\n")
        await screen.until(lambda: "Hello." in screen.text and not screen.chat.session.state.busy)
        await screen.type("/compact\n")
        await screen.shows("Summarised the earlier conversation")


async def test_quick_presses_each_go_to_the_next_mode(berry):
    async with berry() as screen:
        await screen.burst("ctrl+p", "ctrl+p")
        await screen.shows("─ read-only ─")


async def test_a_command_typed_right_after_a_switch_is_for_the_new_session(played, host):
    async with played() as screen:
        await screen.shows("qwen3")
        host.up.clear()
        screen.chat.parts.outbox.open("other")
        await screen.type("/mode read-only\n/rename Tea\ngo\n")
        host.up.set()
        await screen.until(lambda: host.sent(Send))
        sent = [(type(one), one.session) for one in host.sent(SetMode | Rename | Send)]
        assert sent == [(SetMode, "other"), (Rename, "other"), (Send, "other")]
