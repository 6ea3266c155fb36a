import asyncio
import os
import re
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.tools.edits import unified_diff
from berry_tui.tools.registry import HOST_TOOLS
from tests.support.tool_context import Session


@pytest.fixture
def session(workspace, home):
    return Session(workspace, home)


@pytest.fixture
def notes(workspace):
    path = workspace / "notes.txt"
    path.write_text("one\ntwo\nthree\n")
    return path


async def test_read_pages_by_lines(session, notes):
    assert await session.call("files.read", path="notes.txt") == {"content": "one\ntwo\nthree\n", "more": False}
    page = await session.call("files.read", path="notes.txt", offset=2, limit=1.0)
    assert page == {"content": "two\n", "more": True, "next_offset": 3}
    with pytest.raises(Failure, match="has 3 lines"):
        await session.call("files.read", path="notes.txt", offset=4)


async def test_a_file_saved_on_windows_reads_like_a_clean_one(session, notes):
    notes.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    assert (await session.call("files.read", path="notes.txt"))["content"] == "one\ntwo\n"


async def test_read_is_bounded(session, notes):
    notes.write_text("x" * 20_000_000 + "\n" + "line\n" * 3000)
    page = await session.call("files.read", path="notes.txt")
    assert (len(page["content"]), page["next_offset"]) == (256 << 10, 2)
    assert "Line 1 is cut" in page["note"]
    page = await session.call("files.read", path="notes.txt", offset=2)
    assert page == {"content": "line\n" * 2000, "more": True, "next_offset": 2002}


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("note.txt", "Did you mean notes.txt"),
        (".", "is a folder"),
        ("image.png", "binary file of 5 bytes"),
        ("pipe", "not a file"),
        ("loop", "links"),
        ("loop/../out", "links|outside"),
        ("notes.txt/inner", "Not a directory"),
        ("a\0b", "cannot be a path"),
    ],
)
async def test_what_cannot_be_read_says_why(session, workspace, notes, path, words):
    (workspace / "image.png").write_bytes(b"\x89PNG\0")
    os.mkfifo(workspace / "pipe")
    (workspace / "loop").symlink_to("loop")
    (workspace / "out").symlink_to(workspace.parent / "outside.txt")
    with pytest.raises(Failure, match=words):
        await session.call("files.read", path=path)


async def test_list_marks_folders_and_is_bounded(session, workspace, notes):
    (workspace / "many").mkdir()
    (workspace / "loop").symlink_to("loop")
    for number in range(1003):
        (workspace / "many" / str(number)).touch()
    assert await session.call("files.list") == {"entries": ["loop", "many/", "notes.txt"], "omitted": 0}
    listing = await session.call("files.list", path="many")
    assert (len(listing["entries"]), listing["omitted"]) == (1000, 3)


@pytest.mark.parametrize(
    ("path", "subject", "guards_reading", "guards_writing"),
    [
        ("src/../a.txt", "a.txt", False, False),
        ("{root}/work/src/a.txt", "src/a.txt", False, False),
        (".env.example", ".env.example", False, False),
        (".gitignore", ".gitignore", False, False),
        ("../work2/a.txt", "{root}/work2/a.txt", True, True),
        ("up/a.txt", "{root}/a.txt", True, True),
        ("~/a.txt", "{root}/person/a.txt", True, True),
        ("app/.ENV.local", "app/.ENV.local", True, True),
        ("harmless", "tls.key", True, True),
        (".env", "settings", True, True),
        (".ssh/config", ".ssh/config", True, True),
        ("lib/.git/hooks/pre-commit", "lib/.git/hooks/pre-commit", False, True),
        (".berry/agents/a.md", ".berry/agents/a.md", False, True),
        ("kept/agents/a.md", "kept/agents/a.md", False, True),
        ("kept/config.toml", "kept/config.toml", True, True),
    ],
)
async def test_access(session, workspace, path, subject, guards_reading, guards_writing):
    root = workspace.parent
    session.environment["HOME"] = str(root / "person")
    session.home = Home.at(workspace / "kept")
    for link, target in {"up": "..", "harmless": "tls.key", ".env": "settings"}.items():
        (workspace / link).symlink_to(target)
    path, subject = path.format(root=root), subject.format(root=root)
    read = await session.access("files.read", path=path)
    write = await session.access("files.write", path=path, content="x")
    assert (read.subject, read.asks, read.guarded) == (subject, guards_reading, guards_reading)
    assert (write.subject, write.asks, write.guarded) == (subject, True, guards_writing)


async def test_an_edit_tells_nothing_about_a_secret_before_it_is_allowed(session, workspace):
    (workspace / ".env").write_text("KEY=abc\n")
    assert (await session.access("files.edit", path=".env", old="KEY=x", new="")).guarded


@pytest.mark.parametrize(
    ("rule", "subject", "covered"),
    [
        ("src", "src/a/b.py", True),
        ("./src/", "src", True),
        (".", "a.txt", True),
        ("/data", "/data/a", True),
        ("src", "src2/a", False),
        (".", "/data/a", False),
        ("src/..x", "src/a", False),
    ],
)
def test_a_rule_covers_a_file_or_a_folder(rule, subject, covered):
    assert HOST_TOOLS["files.write"].covers(rule, subject) is covered


async def test_write_creates_folders_after_showing_a_diff(session, workspace):
    access = await session.access("files.write", path="a/b.txt", content="hi\n")
    assert (access.summary, access.detail) == ("create a/b.txt", "--- /dev/null\n+++ b/a/b.txt\n@@ -0,0 +1 @@\n+hi\n")
    assert list(workspace.iterdir()) == []
    result = await session.act("files.write", path="a/b.txt", content="hi\n")
    assert result == {"path": "a/b.txt", "bytes": 3, "created": True, "diff": access.detail}
    assert (workspace / "a/b.txt").read_text() == "hi\n"


async def test_write_is_atomic_and_keeps_the_mode_and_links(session, workspace, notes):
    notes.chmod(0o750)
    (workspace / "link").symlink_to("notes.txt")
    with notes.open() as reader:
        await session.call("files.write", path="link", content="new")
        assert reader.read() == "one\ntwo\nthree\n"
    assert (notes.read_text(), notes.stat().st_mode & 0o777) == ("new", 0o750)
    assert sorted(path.name for path in workspace.iterdir()) == ["link", "notes.txt"]
    notes.chmod(0o444)
    with pytest.raises(Failure, match="read-only"):
        await session.call("files.write", path="link", content="newer")


async def test_edit_keeps_all_other_bytes(session, notes):
    notes.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9\nend")
    await session.call("files.edit", path="notes.txt", old="one\ntwo", new="1\n\\1\n2")
    assert notes.read_bytes() == b"\xef\xbb\xbf1\r\n\\1\r\n2\r\ncaf\xe9\nend"


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "utf-8"), *(("\ufeff", f"utf-{n}") for n in (8, "16-le", "16-be"))]
)
async def test_changes_keep_line_ends_and_encoding(session, notes, mark, encoding, end):
    notes.write_bytes(f"{mark}café{end}two{end}".encode(encoding))
    assert (await session.call("files.read", path="notes.txt"))["content"] == "café\ntwo\n"
    await session.call("files.write", path="notes.txt", content="thé\r\ntwo\n")
    result = await session.call("files.edit", path="notes.txt", old="two", new="2\n漢")
    assert notes.read_bytes() == f"{mark}thé{end}2{end}漢{end}".encode(encoding)
    assert f" thé{end}-two{end}+2{end}+漢{end}" in result["diff"]


async def test_two_encodings_are_never_mixed(session, notes):
    notes.write_bytes(b"caf\xe9\n")
    for name, input in [("files.edit", {"old": "c", "new": "ç"}), ("files.write", {"content": "caf\ufffd"})]:
        with pytest.raises(Failure, match="not UTF-8"):
            await session.call(name, path="notes.txt", **input)


async def test_the_diff_in_a_result_is_short_and_tells_no_secret(session, workspace):
    result = await session.call("files.write", path="long.txt", content="line\n" * 50_000)
    assert len(result["diff"]) < 4100
    assert "more characters" in result["diff"]
    (workspace / ".env").write_text("KEY=abc\nPORT=1\n")
    assert "abc" not in str(await session.call("files.edit", path=".env", old="PORT=1", new="PORT=2"))


@pytest.mark.parametrize(
    ("start", "kind"),
    [(b"\x89PNG\r\n\x1a\n", "png"), (b"\xff\xd8\xff", "jpeg"), (b"GIF89a", "gif"), (b"RIFF\n\0\0\0WEBP", "webp")],
)
async def test_an_image_is_typed_by_its_bytes(session, workspace, start, kind):
    (workspace / "shot.png").write_bytes(start + b"\0")
    part = {"mediaType": f"image/{kind}", "raw": b64encode(start + b"\0").decode()}
    assert await session.call("files.read", path="shot.png") == {"parts": [part]}
    (workspace / "shot.png").write_bytes(start + bytes(5 << 20))
    with pytest.raises(Failure, match="Scale it down"):
        await session.call("files.read", path="shot.png")


@pytest.mark.parametrize(
    ("old", "words"),
    [
        ("o", "line 1, 2"),
        ("one two", "is:\none\ntwo$"),
        ("two\nthre3", "from line 2, is:\ntwo\nthree$"),
        ("new", "the same"),
    ],
)
async def test_a_bad_edit_says_how_to_fix_it_before_anyone_is_asked(session, notes, old, words):
    with pytest.raises(Failure, match=words):
        await session.access("files.edit", path="notes.txt", old=old, new="new")


async def test_a_file_changed_since_it_was_read_is_refused_until_it_is_read_again(session, notes):
    await session.call("files.read", path="notes.txt")
    notes.write_text("theirs\n")
    with pytest.raises(Failure, match="changed since you read it"):
        await session.call("files.write", path="notes.txt", content="mine\n")
    await session.call("files.read", path="notes.txt")
    await session.call("files.write", path="notes.txt", content="mine\n")
    await session.call("files.edit", path="notes.txt", old="mine", new="ours")
    assert notes.read_text() == "ours\n"


@pytest.mark.parametrize("name", ["notes.txt", "new.txt"])
async def test_a_file_changed_since_the_diff_was_shown_is_refused(session, workspace, notes, name):
    await session.access("files.write", path=name, content="mine")
    (workspace / name).write_text("theirs")
    await session.call("files.read", path=name)
    with pytest.raises(Failure, match="changed while"):
        await session.act("files.write", path=name, content="mine")
    assert (workspace / name).read_text() == "theirs"


async def test_a_link_moved_since_the_diff_was_shown_is_refused(session, workspace):
    await session.access("files.write", path="a.txt", content="mine")
    (workspace / "a.txt").symlink_to("../outside.txt")
    with pytest.raises(Failure, match="changed while"):
        await session.act("files.write", path="a.txt", content="mine")


async def test_edits_that_were_shown_together_all_apply(session, notes):
    edits = [{"path": "notes.txt", "old": word, "new": word.upper()} for word in ("one", "two", "three")]
    await asyncio.gather(*(session.access("files.edit", **edit) for edit in edits))
    await asyncio.gather(*(session.act("files.edit", **edit) for edit in edits))
    assert notes.read_text() == "ONE\nTWO\nTHREE\n"


lines = st.lists(st.sampled_from(["a\n", "b\n", "@@ -1\n", "-c\n"]), max_size=8)


@given(lines, lines, lines, lines)
def test_the_diff_turns_the_old_text_into_the_new(start, old, new, end):
    before, after = start + old + end, start + new + end
    patched, place = [], 0
    for line in unified_diff("".join(before), "".join(after), "a").splitlines(keepends=True)[2:]:
        if hunk := re.match(r"@@ -(\d+)(,0)?", line):
            first = int(hunk[1]) - (not hunk[2])
            patched, place = patched + before[place:first], first
            continue
        if line[0] != "+":
            assert before[place] == line[1:]
            place += 1
        if line[0] != "-":
            patched.append(line[1:])
    assert patched + before[place:] == after


def test_the_diff_of_two_changes_far_apart_in_a_long_file_shows_only_those():
    before = "".join(f"line {number}\n" for number in range(5000))
    after = before.replace("line 0\n", "first\n").replace("line 4999\n", "last")
    diff = unified_diff(before, after, "a", bare=True).splitlines()[2:]
    assert diff[:6] == ["@@ -1 +1 @@", "-line 0", "+first", "@@ -5000 +5000 @@", "-line 4999", "+last"]
    assert diff[6:] == ["\\ No newline at end of file"]
