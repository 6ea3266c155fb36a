"""An edit changes only the text."""

import os
import resource
import struct
import subprocess
import sys

import psutil
import pytest

from berry_tui.base import overwrite
from berry_tui.protocol.commands import Undo
from tests.support.harness import js
from tests.support.processes import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Python has extended attributes only on Linux.")

ENTRIES = [(1, 6, -1), (2, 4, 4321), (4, 4, -1), (16, 4, -1), (32, 0, -1)]
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)
REWRITE = "import sys, pathlib; from berry_tui.base.files import *; rewrite_file(Path(sys.argv[1]), b'n' * (8 << 20))"


def all_but_the_text(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_mode, status.st_uid, status.st_gid, status.st_nlink, attributes, sorted(path.parent.iterdir())


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize("acl_of", ["file", "folder"])
async def test_links_attributes_and_owner_outlast_an_edit_and_its_undo(berry, workspace, linked, acl_of):
    (path := workspace / "a").write_text("one two\n")
    other = workspace / "b" if linked else path
    if linked:
        other.hardlink_to(path)
    if os.getuid() == 0:
        os.chown(path, 1234, 1234)
    try:
        os.setxattr(path, "user.tag", b"red")
        os.setxattr(
            *((path, "system.posix_acl_access") if acl_of == "file" else (workspace, "system.posix_acl_default")), ACL
        )
    except OSError:
        pytest.skip("This file system has no extended attributes or no ACLs.")
    before = all_but_the_text(path)
    berry.routines(edit=js("await tools.files.edit({path: 'a', old: 'one', new: '1'})", "files.edit"))
    await berry.run("edit", grants=("files.edit",))
    assert (other.read_text(), all_but_the_text(path)) == ("1 two\n", before)
    await berry.do(Undo)
    assert (other.read_text(), all_but_the_text(path)) == ("one two\n", before)


@pytest.fixture
def linked(workspace):
    (workspace / "a").write_bytes(b"old")
    (workspace / "b").hardlink_to(workspace / "a")
    return workspace / "b"


async def test_a_kill_while_a_linked_file_is_written_leaves_it_whole(workspace, linked):
    with subprocess.Popen([sys.executable, "-c", REWRITE, linked], start_new_session=True) as writer:
        while writer.poll() is None and linked.stat().st_size == 3:
            pass
        if psutil.pid_exists(writer.pid):
            os.killpg(writer.pid, 9)
    await until(lambda: len(list(workspace.iterdir())) == 2)
    assert (workspace / "a").read_bytes() == b"n" * (8 << 20)


def test_a_linked_file_that_cannot_grow_stays_as_it_was(workspace, linked):
    (workspace / "draft").write_bytes(b"n" * 5000)
    done = subprocess.run(
        [sys.executable, "-I", overwrite.__file__, workspace / "draft", linked],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert done.returncode and linked.read_bytes() == b"old"
