import base64
import json
import sys

import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.values import to_json
from berry_tui.protocol.commands import Send
from berry_tui.tui.writing.attachments import TEXT_BYTES, dropped_images, mentioned_parts
from berry_tui.tui.writing.file_index import FileIndex
from berry_tui.tui.writing.mentions import mention, mentioned_files
from tests.tui.screen import PlayedHost, open_chat

JPEG = b"\xff\xd8\xff\xe0 not much of a picture"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


async def test_a_mention_is_completed_attached_and_shown_by_name(berry, workspace):
    write(workspace, {"docs/tea list.md": b"Oolong", "tea.log": b"", ".gitignore": b"*.log"})
    async with berry(lead=[{"text": "Got it.", "when": "Oolong"}]) as screen:
        await screen.type("read @tea")
        await screen.shows("❯ docs/tea list.md")
        assert "tea.log" not in screen.text
        await screen.type("\tplease\n")
        await screen.shows('› read @"docs/tea list.md" please', "[attached: docs/tea list.md]", "Got it.")
        assert "Oolong" not in screen.text
        await screen.press("escape", "escape")
        await screen.shows("❯ read @")
        await screen.press("enter")
        await screen.until(lambda: screen.draft == 'read @"docs/tea list.md" please')


async def test_a_dropped_image_is_typed_by_its_bytes(home, workspace):
    write(workspace, {"my shot.png": JPEG})
    host = PlayedHost(str(workspace))
    async with open_chat(host, host.opening, home) as screen:
        await screen.type("see")
        await screen.paste(f"{workspace}/my\\ shot.png ")
        await screen.press("enter")
        await screen.until(lambda: host.sent(Send))
    image = host.sent(Send)[0].content["parts"][1]
    assert (image["mediaType"], base64.b64decode(image["raw"])) == ("image/jpeg", JPEG)


@pytest.mark.parametrize("text", ["ask @ann", "me@a.txt", "@.", "@~nobody-here/x", "@" + "x" * 5000, '@"'])
def test_a_word_that_names_no_file_is_a_word(workspace, text):
    write(workspace, {"a.txt": b"A"})
    assert mentioned_parts(text, str(workspace)) == []


@pytest.mark.parametrize("pasted", ["", "/usr/lib", "it's /x", "{0}/a.txt", "look at {0}/b.png"])
def test_other_pastes_stay_as_they_are(workspace, pasted):
    write(workspace, {"a.txt": b"A", "b.png": JPEG})
    assert not dropped_images(pasted.format(workspace))


def test_text_is_clean_and_bounded_and_other_bytes_are_refused(workspace):
    write(workspace, {"a.txt": b"\xef\xbb\xbfone\r\ntwo\r\n", "long": b"x" * 3 * TEXT_BYTES, "a.out": b"\0\1"})
    short, long = mentioned_parts("(@a.txt), @long. @a.txt", str(workspace))
    assert short["text"] == '<file path="a.txt">\none\ntwo\n</file>'
    assert (len(long["text"]) < TEXT_BYTES + 200, long["name"]) == (True, "long, first 100 KB only")
    with pytest.raises(Failure, match=r"a\.out is not text"):
        mentioned_parts("@a.out", str(workspace))


async def test_names_come_before_paths_and_scattered_letters(workspace):
    names = ["deep/er/Card.py", "discard.py", "c/a/r/d.py", "other.py", "odd]^-\\.py"]
    write(workspace, dict.fromkeys(names, b""))
    index = FileIndex(str(workspace))
    await index.refresh()
    assert await index.search("card", 10) == names[:3]
    assert await index.search("o]^\\", 10) == names[4:]
    assert len(await index.search("", 10)) == len(names)


async def test_completion_follows_a_cursor_that_the_mouse_moved(berry, workspace):
    write(workspace, {"tea.md": b""})
    async with berry() as screen:
        await screen.type("please read @te")
        await screen.shows("❯ tea.md")
        await screen.click("read @te")
        await screen.press("tab")
        assert screen.draft == "please read @te"


SHOT = "Capture at 9.15.02\u202fAM.png"
NAMES = [
    SHOT,
    "cafe\u0301.md",
    "설계.md",
    "文档/说明（旧）.md",
    "a",
    "a.txt",
    "a b.txt",
    "файл",
    'say "hi".txt',
    "it’s.md",
]
NAMES += ["app/[id]/(x)/+page.ts", "@types/x.d.ts", "\u200fשלום\u202e.txt", "latin\udce9.txt", "x\u3000y.md"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("see @Capture at 9.15.02 AM.png, please", [SHOT]),
        (r"@Capture\ at\ 9.15.02\ AM.png", [SHOT]),
        ("Lis @café.md\u202f!", ["cafe\u0301.md"]),
        ("请看@文档/说明（旧）.md和＠a.txt，谢谢", ["文档/说明（旧）.md", "a.txt"]),
        ("「@a.txt」を、@「a b.txt」も。", ["a.txt", "a b.txt"]),
        ("@\u1109\u1165\u11af\u1100\u1168.md를", ["설계.md"]),
        ("ดู@a.txtนี้", ["a.txt"]),
        ("«@файл», но не @файлы", ["файл"]),
        ("اقرأ @a.txt، ثم", ["a.txt"]),
        ("@a.txt:12, **@a** and `@./a b.txt`", ["a.txt", "a", "./a b.txt"]),
        ("@it's.md's end and @app/[id]/(x)/+page.ts.", ["it’s.md", "app/[id]/(x)/+page.ts"]),
        ('@"a" b.txt', ["a"]),
        ('@a.txt.bak @a-b @a/b @ab me@a.txt x.org/@a @"a b"', []),
    ],
)
def test_a_mention_is_found_in_a_sentence_of_any_language(workspace, text, names):
    write(workspace, dict.fromkeys(NAMES[:12], b""))
    assert list(mentioned_files(text, str(workspace))) == names


@pytest.mark.skipif(sys.platform == "darwin", reason="its names are always UTF-8")
async def test_every_name_is_completed_from_what_can_be_typed_and_then_attached(workspace):
    write(workspace, {name: str(number).encode() for number, name in enumerate(NAMES)})
    index = FileIndex(str(workspace))
    await index.refresh()
    assert sorted(await index.search("", 100)) == sorted(NAMES)
    assert [await index.search(query, 1) for query in ("02 am", "café")] == [[SHOT], [NAMES[1]]]
    for number, name in enumerate(NAMES):
        (file,) = json.loads(to_json(mentioned_parts(f"Read {mention(name)} now", str(workspace))))
        assert f">\n{number}\n<" in file["text"]


async def test_a_mention_is_completed_in_a_sentence_without_spaces(berry, workspace):
    write(workspace, {"说明 一.md": b"Oolong"})
    async with berry(lead=[{"text": "Got it.", "when": "Oolong"}]) as screen:
        await screen.type("请看＠说")
        await screen.shows("❯ 说明 一.md")
        await screen.type("\t\n")
        await screen.shows('请看@"说明 一.md"', "Got it.")
