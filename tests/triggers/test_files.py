"""File triggers, on real files. A test shows that nothing fired by firing something after it."""

import os
import shutil
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.host.triggers import watch, watcher
from berry_tui.protocol import commands
from berry_tui.protocol.events import Noted, Read, RunStarted
from berry_tui.tools.globs import Glob
from berry_tui.tools.watched import Pattern, split_glob
from tests.support.harness import PORTS, js
from tests.support.processes import until
from tests.support.triggers import GRANTS


@pytest.fixture(autouse=True)
def inbox(workspace, monkeypatch):
    monkeypatch.setattr(watch, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(watcher, "GATHER_MILLISECONDS", 10)
    (workspace / "inbox").mkdir()
    return workspace / "inbox"


def doing(statements):
    tools = "files.write", "process.run", "runtime.user.request"
    return js(f"{statements}; await context.emit(input)", *tools, port={"output": True})


def running(command):
    return doing(f"if (input.paths.includes('inbox/a.txt')) await tools['process.run']({{command: {command!r}}})")


async def delivered(berry, last, count=1):
    """All the paths that have been delivered, once there are `count` or more and this one is among them."""

    def paths():
        return [path for one in berry.said for path in one["paths"]]

    await berry.until(lambda: last in paths() and len(paths()) >= count and not berry.state.runs)
    return paths()


async def test_new_and_changed_files_fire_it_and_others_do_not(berry, create, inbox):
    for name in ("old.txt", "removed.txt", "untouched.txt"):
        (inbox / name).write_text("before")
    assert (await create(files="inbox/*")).keys() == {"id"}
    (inbox / "deeper").mkdir()
    for name in (".hidden", "b.pdf.crdownload", "deeper/c.txt", "../outside.txt", "key.pem", "é ;$x.txt"):
        (inbox / name).write_text("new")
    (inbox / "removed.txt").unlink()
    assert await delivered(berry, "inbox/é ;$x.txt") == ["inbox/é ;$x.txt"]
    (inbox / "old.txt").write_text("afterwards")
    await delivered(berry, "inbox/old.txt")
    (inbox / "b.pdf.crdownload").rename(inbox / "b.pdf")
    assert (await delivered(berry, "inbox/b.pdf"))[1:] == ["inbox/old.txt", "inbox/b.pdf"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whether a file is open for writing")
async def test_it_waits_for_a_writer_that_has_stalled(berry, create, inbox):
    await create(files="inbox/*")
    with (inbox / "slow").open("w") as slow:
        print("half", file=slow, flush=True)
        (inbox / "quick").write_text("whole")
        assert await delivered(berry, "inbox/quick") == ["inbox/quick"]
    assert await delivered(berry, "inbox/slow") == ["inbox/quick", "inbox/slow"]


async def test_folders_that_come_go_and_come_again(berry, create, workspace):
    await create(files="drop/in/**/*.txt")
    for name in ("a.txt", "b.txt"):
        shutil.rmtree(workspace / "drop/in", ignore_errors=True)
        (workspace / "drop/in/x/y").mkdir(parents=True)
        for path in (f"drop/in/x/y/{name}", f"drop/in/x/y/2{name}"):
            (workspace / path).write_text(name)
            await delivered(berry, path)


async def test_it_catches_up_after_a_crash_a_pause_and_being_made_again(berry, create, restart, inbox):
    made = await create(files="inbox/*", key="drop")
    (inbox / "a").write_text("a")
    await delivered(berry, "inbox/a")
    await restart(lambda: (inbox / "b").write_text("b"))
    await delivered(berry, "inbox/b")
    for name in "cd":
        await berry.do(commands.ChangeSchedule, made["id"], "pause")
        (inbox / name).write_text(name)
        await berry.host.triggers.current()
        assert not berry.host.triggers.waiting
        if name == "c":
            await berry.do(commands.ChangeSchedule, made["id"], "resume")
        else:
            await create(files="inbox/*", key="drop")
        paths = await delivered(berry, f"inbox/{name}")
    assert paths == [f"inbox/{name}" for name in "abcd"]


@pytest.mark.parametrize(
    "handle",
    [
        doing("await tools['files.write']({path: 'inbox/report.md', content: input.paths.join()})"),
        running("echo done >> inbox/a.txt; echo 1 > inbox/'my log'"),
        running('for f in inbox/*.txt; do cp "$f" "${f%.txt}.bak"; done'),
        running("mkdir inbox/done; mv inbox/*.txt inbox/done"),
        running("sh build.sh"),
    ],
)
async def test_its_own_run_does_not_fire_it(berry, create, inbox, handle):
    (inbox.parent / "build.sh").write_text("date > inbox/built")
    berry.routines(handle=handle)
    await create(files="inbox/**")
    for name in ("a.txt", "z"):
        (inbox / name).write_text(name)
        paths = await delivered(berry, f"inbox/{name}")
    assert paths == ["inbox/a.txt", "inbox/z"]


async def test_what_others_write_during_its_command_is_not_lost(berry, create, inbox):
    berry.routines(handle=running("touch begun; until test -e go; do sleep 0.02; done"))
    await create(files="inbox/*")
    (inbox / "a.txt").write_text("a")
    await until((inbox.parent / "begun").exists)
    for name in ("a.txt", "b.txt", "../go"):
        (inbox / name).write_text("during")
    assert sorted(await delivered(berry, "inbox/b.txt", 3)) == ["inbox/a.txt", "inbox/a.txt", "inbox/b.txt"]


@pytest.mark.parametrize("name", ["a.txt", "a.pdf"])
async def test_a_save_that_is_taken_for_its_own_is_told_and_can_be_made_again(berry, create, inbox, name):
    berry.routines(handle=running("cat inbox/a.txt; touch begun; until test -e go; do sleep 0.02; done"))
    await create(files="inbox/*")
    (inbox / "a.txt").write_text("a")
    await until((inbox.parent / "begun").exists)
    (inbox / name).write_text("by the person")
    assert f"took a change to inbox/{name} for its own" in (await berry.event(Noted, code="passed_over")).text
    (inbox.parent / "go").touch()
    (inbox / "z").write_text("z")
    assert await delivered(berry, "inbox/z") == ["inbox/a.txt", "inbox/z"]
    (inbox / name).touch()
    await berry.until(lambda: len(berry.said) == 3)
    assert berry.said[2] == {"paths": [f"inbox/{name}"]}


@pytest.mark.parametrize(
    "handle",
    [
        doing("await tools['files.write']({path: 'inbox/a.md', content: 'made'})"),
        running("mkdir inbox/done; mv inbox/a.txt inbox/done"),
    ],
)
async def test_a_change_that_is_surely_its_own_is_not_told(berry, create, inbox, handle):
    berry.routines(handle=handle)
    await create(files="inbox/**")
    for name in ("a.txt", "z"):
        (inbox / name).write_text(name)
        await delivered(berry, f"inbox/{name}")
    assert not berry.events(Noted, code="passed_over")


async def test_a_file_that_is_moved_in_during_a_command_that_names_it_is_not_lost(berry, create, inbox):
    berry.routines(handle=running("cat inbox/a.txt; touch begun; until test -e go; do sleep 0.02; done"))
    await create(files="inbox/*")
    (inbox / "a.txt").write_text("a")
    await until((inbox.parent / "begun").exists)
    for name in ("a.txt", "a.pdf"):
        (older := inbox.parent / name).write_text("from elsewhere")
        os.utime(older, (1e9, 1e9))
        older.rename(inbox / name)
    (inbox.parent / "go").touch()
    assert sorted(await delivered(berry, "inbox/a.pdf", 3)) == ["inbox/a.pdf", "inbox/a.txt", "inbox/a.txt"]


async def test_what_others_write_during_a_call_that_changes_no_file_is_not_lost(berry, create, inbox):
    async def request(context, input):
        if not (inbox / "a.pdf").exists():  # The two can be delivered apart, and each then makes this call again.
            for name in ("a.txt", "a.pdf"):
                (inbox / name).write_text("by the person")

    berry.tools["web.request"] = replace(berry.tools["web.request"], act=request, access=None)
    post = "tools.web.request({method: 'POST', url: 'https://example.test', json: input})"
    statements = f"if (input.paths.length == 1) await {post}; await context.emit(input)"
    berry.routines(handle=js(statements, "web.request", port={"output": True}))
    await create(files="inbox/*")
    (inbox / "a.txt").write_text("a")
    assert sorted(await delivered(berry, "inbox/a.pdf", 3)) == ["inbox/a.pdf", "inbox/a.txt", "inbox/a.txt"]


async def test_its_own_write_just_before_a_crash_does_not_fire_it(berry, create, restart, inbox):
    berry.routines(handle=running("echo 1 > inbox/made; sleep 60"))
    await create(files="inbox/*")
    (inbox / "a.txt").write_text("a")
    await until(lambda: (inbox / "made").exists() and (inbox / "made").read_text())
    await restart(lambda: (inbox / "z").write_text("z"))
    assert await delivered(berry, "inbox/z") == ["inbox/z"]


async def test_a_loop_that_it_cannot_see_through_is_stopped(berry, create, inbox, monkeypatch):
    monkeypatch.setattr(watch, "MOST_ECHOES", 2)
    berry.routines(handle=doing("await tools['process.run']({command: 'mktemp inbox/XXXXXXXX'})"))
    made = await create(files="inbox/*")
    (inbox / "a.txt").write_text("a")
    assert "seems to fire itself" in (await berry.event(Noted, code="schedule_failed")).text
    assert (len(berry.said), berry.state.schedules[made["id"]].status) == (3, "failed")


async def test_a_session_is_told_and_is_not_woken_by_its_own_turn(berry, create, inbox):
    reply = "await tools['files.write']({path: 'inbox/seen.md', content: input.paths.join()})"
    berry.routines(
        desk=js(f"{reply}; await context.emit((await context.receive()).content)", "files.write", port=PORTS)
    )
    await berry.open(grants=GRANTS, agent="desk")
    await create(files="inbox/*", session="current")
    for name in "az":
        (inbox / name).write_text(name)
        paths = await delivered(berry, f"inbox/{name}")
    assert paths == ["inbox/a", "inbox/z"]
    assert {one.origin for one in berry.events(RunStarted | Read, source="outside")} == {"files inbox/*"}


async def test_a_folder_outside_the_workspace_must_be_named(berry, tmp_path):
    (tmp_path / "far").mkdir()
    run = await berry.start("make", {"files": f"{tmp_path}/far/*.pdf", "entry": "handle"}, grants=GRANTS)
    assert "(outside the workspace)" in (await berry.question()).prompt
    await berry.answer("once")
    await berry.result(run)
    (tmp_path / "far/a.pdf").write_text("a")
    await delivered(berry, f"{tmp_path}/far/a.pdf")


async def test_a_rule_can_name_such_a_folder(berry, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    input = {"files": "~/Downloads/*.pdf", "entry": "handle"}
    assert await berry.run("make", input, grants=("runtime.trigger.create:~/Downloads",), attended=False)
    (tmp_path / "user/Downloads").mkdir(parents=True)
    (tmp_path / "user/Downloads/a.pdf").write_text("a")
    await delivered(berry, f"{tmp_path}/user/Downloads/a.pdf")


async def test_it_follows_a_folder_that_has_moved(berry, create, workspace):
    await create(files="inbox/*")
    moved = workspace.rename(workspace.with_name("moved"))
    await berry.do(commands.Move, str(moved))
    (moved / "inbox/a").write_text("a")
    assert await delivered(berry, "inbox/a") == ["inbox/a"]


@given(
    st.lists(st.sampled_from(["a", "b", "*", "**", "{a,b}", "?"]), min_size=1, max_size=4).map("/".join),
    st.lists(st.sampled_from(["a", "b", "cc"]), min_size=1, max_size=5),
)
def test_a_glob_means_what_it_does_in_a_search(glob, names):
    root, rest = split_glob(glob)
    fixed = [] if root == "." else root.split("/")
    pattern, inner = Pattern(rest), names[len(fixed) :]
    reached = names[: len(fixed)] == fixed and all(pattern.enters("/".join(inner[:at])) for at in range(1, len(inner)))
    assert bool(reached and inner and pattern.matches("/".join(inner))) == Glob(glob).matches("/".join(names))
