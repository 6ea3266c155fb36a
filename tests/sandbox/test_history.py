"""A secret file that has been committed."""

import random
import subprocess

import pytest

from berry_tui.base.failure import Failure
from berry_tui.tools.committed_secrets import HIDDEN, DiffFilter, MatchFilter
from berry_tui.tools.private import has_secret_name

DIFF = (
    b"abc1234 Add\n| diff --git a/app/.env b/app/.env\n| new file mode 100644\n| index 0..1\n{}"
    b"diff --git a/a.py b/a.py\n@@ -1 +1 @@\n+shown\n"
    b'\x1b[1mdiff --git "a/\\303 x.pem" "b/\\303 x.pem"\x1b[m\r\n{}a prompt: '
)
HUNKS = (
    b"| --- /dev/null\n| +++ b/app/.env\n| @@ -0,0 +1 @@ A=private\n| +B=private\n| +diff --git a b\n|  C=private\n",
    b"\x1b[36m@@ -1 +1 @@\x1b[m\r\n\x1b[32m+" + b"private" * 2000 + b"\x1b[m\r\n\\ No newline at end of file\r\n",
)


async def test_git_shows_the_history_without_the_secret(auto, workspace):
    auto.write({".env": "TOKEN=private\n", ".env.example": "TOKEN=sample\n", "a.py": "shown\n"})
    auto.write({"data/all of us.csv": "private\n", "app/a.py": "shown\n", "app/b.db": "private\n"})
    auto.write({".berry/config.toml": '[permissions]\ndeny = ["files.read:data/", "files.read:app/b.db"]'})
    commit = "git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm first"
    subprocess.run(commit, shell=True, cwd=workspace, check=True)
    by_words = "git log -p --word-diff", "git show --color-words", "git log -p --graph --word-diff=porcelain"
    searches = "git grep . HEAD", "git grep --cached -n --color=always ^", "git grep -z -C1 . $(git rev-list --all)"
    for command in ("git log -p", "git show --color=always", "git log -p --graph --oneline", *by_words, *searches):
        output = (await auto.run(command))["output"]
        assert "private" not in output and all(text in output for text in ("shown", "sample", HIDDEN.decode()))
    for command in (
        "git show HEAD:.env",
        "git show HEAD:data/*",
        "true && git -C . cat-file -p HEAD:./.env",
        "git blame HEAD -- .env",
    ):
        with pytest.raises(Failure, match="is secret or denied"):
            await auto.run(command)
    assert (await auto.run("git grep . HEAD", cwd="app"))["output"].endswith(f"HEAD:a.py:shown\n{HIDDEN.decode()}")
    assert (await auto.run("git show HEAD:a.py"))["output"] == "shown\n"


def test_the_hunks_are_left_out_wherever_the_stream_is_split():
    chance, form = random.Random(19), DIFF.replace(b"{}", b"%b")
    whole = form % HUNKS
    for _ in range(200):
        cuts = sorted({*chance.sample(range(350), chance.randrange(200)), *range(len(whole) - 60, len(whole), 7)})
        stream, pieces = DiffFilter(has_secret_name), zip([0, *cuts], [*cuts, len(whole)], strict=True)
        assert b"".join(stream.feed(whole[start:end]) for start, end in pieces) == form % (HIDDEN, HIDDEN)


def test_a_diff_by_words_is_left_out_up_to_the_next_file_or_commit():
    form = b"diff --git a/.env b/.env\nindex 0..1\n%bcommit 1\ndiff --git a/.env b/.env\n%bdiff --git a/a b/a\nshown\n"
    hunk = b"@@ -1 +1 @@\nA=private\n\nnew [-private-]{+private+}\n"
    whole = form % (hunk, hunk)
    for size in range(1, 30):
        stream = DiffFilter(has_secret_name, "git log -p --word-diff")
        pieces = (whole[start : start + size] for start in range(0, len(whole), size))
        assert b"".join(map(stream.feed, pieces)) == form % (HIDDEN, HIDDEN)


@pytest.mark.parametrize("revision", ["", "HEAD~2:"])
def test_only_the_matches_in_secret_files_are_left_out_wherever_the_stream_is_split(tmp_path, revision):
    (tmp_path / "my-app.py").touch()
    secret = [".env:A=private", "a-b/.env-1-private", '"\\303 x.pem":3:private', "id_rsa=1=private", ".env\0private"]
    ordinary = ["my-app.py:self.key=1", "my-app.py-2-self.key: int", ".env.example:A=sample", "gone.py:3:.env:"]
    chance = random.Random(19)
    for _ in range(200):
        lines = chance.choices(secret + ordinary, k=8)
        whole = "".join(f"{revision}{line}\n" for line in lines).encode()
        cuts = sorted(chance.sample(range(len(whole)), chance.randrange(60)))
        stream = MatchFilter(has_secret_name, tmp_path, in_index=not revision)
        shown = b"".join(stream.feed(whole[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True))
        assert b"private" not in shown and (HIDDEN in shown) == any(line in secret for line in lines)
        kept = [line.decode() for line in shown.splitlines(keepends=True) if not line.endswith(HIDDEN)]
        assert kept == [f"{revision}{line}\n" for line in lines if line in ordinary]
