import asyncio
import re
from pathlib import Path

import pytest
from textual import events

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.protocol.commands import ChooseModel, ListModels, ModelOffer, Open, Send, SessionInfo
from berry_tui.protocol.frames import Progress, Ready
from berry_tui.tui import notices
from berry_tui.tui.keys import KEYS, Keymap
from berry_tui.tui.themes import load_theme, read_theme, theme_names

GUIDE = (Path(__file__).parents[2] / "docs" / "chat.md").read_text()


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())


def test_the_guide_has_the_keys_and_themes_as_they_are(home):
    rows = [f"| `{keys}` | {meaning} | `{action}` |" for action, (keys, meaning) in KEYS.items()]
    assert re.findall(r"^\| `[^/].*", GUIDE, re.MULTILINE) == rows
    for name in theme_names(home):
        assert all(f"`{word}`" in GUIDE for word in (name, *read_theme(home, name).colors))


async def test_the_menu_completes_and_runs_a_command(berry):
    async with berry(lead=[{"text": "Hi."}]) as screen:
        await screen.type("hello\n/re")
        await screen.shows("/rename", "/retry", "Hi.")
        await screen.type("n")
        await screen.type("\tTea time\n")
        await screen.shows(" · Tea time")
        await screen.type("/cop\n")
        await screen.shows("Copied 3 characters.")
        assert screen.chat.clipboard == "Hi."


async def test_a_slip_keeps_the_draft_and_a_path_is_a_message(played, host):
    async with played() as screen:
        await screen.type("/thme x\n")
        await screen.shows("Did you mean /theme?")
        assert screen.draft == "/thme x"
        await screen.press("ctrl+c")
        await screen.type("/usr/lib is gone\n /new\n")
        await screen.until(lambda: [send.content for send in host.sent(Send)] == ["/usr/lib is gone", "/new"])


async def test_a_question_mark_shows_the_keys_only_in_an_empty_composer(played):
    async with played() as screen:
        await screen.type("?draft")
        await screen.shows("Keys and commands", "ctrl+g")
        await screen.press("escape")
        await screen.type("why?")
        assert screen.draft == "why?"


async def test_switching_sessions_leaves_each_draft_with_its_own(berry):
    async with berry(lead=[{"text": "About tea.", "when": "tea"}, {"text": "About jam.", "when": "jam"}]) as screen:
        await screen.type("tea\n")
        await screen.shows("About tea.")
        await screen.type("/new\njam\n")
        await screen.shows("About jam.")
        assert "About tea." not in screen.text
        for name, draft_there in (("tea", ""), ("jam", "left with tea")):
            await screen.type(f"left with {name}")
            await screen.press("ctrl+s")
            await screen.type(name)
            await screen.shows(f"❯ ✓ {name}")
            await screen.press("enter")
            await screen.shows(f"About {name}.")
            await screen.until(lambda left=draft_there: screen.draft == left)


async def test_thousands_of_sessions_are_filtered(played, host):
    host.rows = [SessionInfo(f"s{n}", f"Talk {n}", "a", "/p", 0) for n in range(5000)]
    async with played() as screen:
        await screen.type("/sessions\n")
        await screen.shows("1 of 5,000", "enter open")
        await screen.type("4321\n")
        await screen.until(lambda: host.sent(Open)[-1].session == "s4321")


async def test_a_failed_turn_is_retried(berry):
    async with berry(lead=[{"error": "overloaded today"}, {"text": "Better now."}]) as screen:
        await screen.type("hi\n")
        await screen.shows("overloaded today", "/retry")
        await screen.type("/retry\n")
        await screen.shows("Better now.")


async def test_find_scrolls_to_the_text(berry):
    async with berry(lead=[{"text": "\n\n".join(["A needle here.", *["Hay."] * 60, "The end."])}]) as screen:
        await screen.type("hi\n")
        await screen.shows("The end.")
        await screen.type("/find needle\n")
        await screen.shows("A needle here.")
        await screen.type("s")
        await screen.shows("not found")


async def test_first_start_downloads_a_model_and_offers_the_list_again_on_failure(played, host):
    host.ready = Ready(problem=Problem("no_model", "No model."))
    host.answers[ListModels] = [
        ModelOffer("local/standard", "Good", 2_600_000_000),
        ModelOffer("local/tiny", "Small", 27e7),
    ]
    host.answers[ChooseModel] = download = asyncio.get_running_loop().create_future()
    async with played() as screen:
        await screen.shows("2.6 GB", "270 MB")
        await screen.press("enter")
        host.deliver(Progress("local/standard", 1_300_000_000, 2_600_000_000))
        await screen.shows("1.3 GB of 2.6 GB · 50%", "━─")
        download.set_result(Failure("download", "The disk is full."))
        await screen.shows("The disk is full.", "270 MB")
        host.answers[ChooseModel] = None
        await screen.press("down", "enter")
        await screen.until(lambda: [one.name for one in host.sent(ChooseModel)] == ["local/standard", "local/tiny"])


async def test_the_offer_of_models_takes_no_key_meant_for_a_message(played, host):
    host.ready = Ready(problem=Problem("no_model", "No model."))
    host.answers[ListModels] = [ModelOffer("local/tiny", "Small", 1_000_000)]
    async with played() as screen:
        await screen.shows("local/tiny")
        await screen.type("hello\n")
        await screen.until(lambda: host.sent(Send))
        assert (host.sent(Send)[0].content, host.sent(ChooseModel)) == ("hello", [])


async def test_a_theme_is_previewed_and_remembered_only_when_chosen(played):
    async with played() as screen:
        await screen.type("/theme\nlight")
        assert not screen.chat.current_theme.dark
        await screen.press("escape")
        assert screen.chat.current_theme.dark
        await screen.type("/theme\n")
        await screen.press("end", "up", "enter")
    async with played() as screen:
        assert not screen.chat.current_theme.dark
        assert screen.chat.screen.styles.background.brightness > 0.9


def test_a_theme_of_ones_own_needs_only_what_differs(home):
    write(home.themes / "my tea.yaml", '\ufeffdark: false\r\ncolors:\r\n  primary: "#006600"\r\n')
    theme = load_theme(home, "my tea")
    assert (theme.primary, theme.background.upper()) == ("#006600", load_theme(home, "light").background)


@pytest.mark.parametrize(
    ("source", "said"),
    [("colors: {primary: blurple}", "blurple"), ("colors: {prime: red}", "prime"), ("[", "bad.yaml"), ("3", "object")],
)
async def test_a_bad_theme_is_told_and_the_chat_works(home, played, source, said):
    write(home.themes / "bad.yaml", source)
    write(home.config_file, '[ui]\ntheme = "bad"\n')
    async with played((200, 24)) as screen:
        await screen.shows(said, "Write a message")


async def test_keys_are_rebound(home, played, host):
    write(home.config_file, '[ui.keys]\nsend = "F2, ctrl+b"\nnewline = "enter"\n')
    async with played() as screen:
        await screen.type("a\nb")
        await screen.shows("f2 send")
        await screen.press("ctrl+b")
        await screen.until(lambda: [send.content for send in host.sent(Send)] == ["a\nb"])


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"snd": "f2"}, "no action 'snd'"),
        ({"send": "ctl+x"}, "not a key"),
        ({"quit": "q"}, "not a key"),
        ({"send": "tab"}, "both"),
    ],
)
def test_a_bad_binding_is_refused(changes, said):
    with pytest.raises(Failure, match=said):
        Keymap(changes)


@pytest.mark.parametrize("line", ["/help me write a letter", "/fork the second change", "/quit smoking"])
async def test_words_after_a_command_that_takes_none_stay_in_the_composer(played, line):
    async with played() as screen:
        await screen.type(f"{line}\n")
        await screen.shows("takes nothing after it")
        assert screen.draft == line


@pytest.mark.parametrize("way", ["time", "typing", "clearing", "leaving"])
async def test_an_error_does_not_stay(played, host, monkeypatch, way):
    monkeypatch.setattr(notices, "SHOWN_SECONDS", 600)
    monkeypatch.setattr(notices, "GLANCE_SECONDS", 0 if way == "typing" else 600)
    async with played() as screen:
        await screen.type("/remake\n")
        await screen.shows("There is no command /remake")
        if way == "time":
            screen.chat.post_message(events.AppBlur())
            await screen.until(lambda: not screen.chat.app_focus)
            monkeypatch.setattr(notices, "SHOWN_SECONDS", -600)
            screen.chat.post_message(events.AppFocus())
        elif way == "leaving":
            screen.chat.parts.outbox.open("other")
        else:
            await screen.press("x" if way == "typing" else "ctrl+c")
        await screen.hides("no command")
