"""Which shell lines a rule allows or denies, judged on what bash would really run."""

import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.tools.process import mentions_command
from berry_tui.tools.scope import Policy
from berry_tui.tools.shell.syntax import parse
from berry_tui.tools.shell.words import Unknown, expand
from tests.support.tool_context import Session

GRANTED = "git diff,git show,git status,git commit,git -C,pytest,ls,cat,head,grep,cd,echo,curl,timeout,bash,xargs,rg,cp"
RULES = [f"process.run:{words}" for words in (*GRANTED.split(","), "source", "=make all", "tail /etc/hosts")]


@pytest.fixture
def session(workspace, home, tmp_path):
    files = [".env", ".git/HEAD", "README.md", "src/a.py", "tests/tls.pem", "private/plan", "../me/.aws/credentials"]
    for name in files:
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text("text\n")
    (workspace / "notes").symlink_to(".env")
    (workspace / "out").symlink_to(tmp_path / "me")
    (workspace / "tests/README.md").symlink_to("../.env")
    session = Session(workspace, home)
    session.environment |= {"HOME": str(tmp_path / "me"), "FILE": ".env", "TWO": "a .env", "MY_TOKEN": "x" * 20}
    session.policy = Policy(deny=("files.read:private", "files.write:*.lock", "process.run:git push"))
    return session


async def allowed_among(session, lines, rules=RULES):
    return [line for line in lines if await session.allowed(rules, "process.run", command=line)]


async def test_ordinary_lines_are_covered(session, workspace):
    lines = [
        *("git diff HEAD~1 -- src/a.py", 'pytest -k "a or b" tests/', "ls src/*.py", "pytest tests/a.py::test[1-2]"),
        *("git show HEAD:src/a.py", "git diff HEAD@{1}..HEAD@{2}", "git diff main...topic", "git diff -- '*.py'"),
        *("git commit -m 'fix: ignore .env'", 'git commit -m "One\n\nTwo (three); four"', "ls src/{a,b}.py", "ls ."),
        *("grep process.env src/a.py", "grep -rn 'x$' src", "cat $GREETING", f"cat {workspace}/README.md"),
        *("curl https://example.com/a?b=c", "pytest -Isrc/lib -q \\\n  -x # quick", "cat src/../README.md"),
        *("git status && git diff | head", "pytest 2>&1 | head -n 5; echo $?", "ls 2>/dev/null || echo none\nls"),
        *("cd src && cat ../README.md", "make all && ls", "tail /etc/hosts -n 1", "timeout 5 ls", "bash -c 'ls src'"),
        *(
            "source bin/activate && pytest -q",
            "git -C src diff a.py",
            "git diff /dev/null README.md",
            "cat .env.example",
        ),
    ]
    assert await allowed_among(session, lines) == lines


async def test_a_guarded_or_denied_path_is_not_covered_however_it_is_spelt(session):
    spellings = [
        *(".env", "'.env'", '".e"nv', r"\.e\nv", r"$'\x2eenv'", ".e\\\nnv", "$FILE", '"${FILE}"', "$TWO", "./.ENV"),
        *(".e*", ".en?", ".e[n]v", ".e[^x]v", ".e[[:alpha:]]v", "*/*.pe?", ".{a,env}", ".en{u..w}", "{.,x}{e,f}nv"),
        *("~/.aws/credentials", "$HOME/.aws/credentials", "~root/x", "~+/.env", "~-/x", "../me", "src/../../me"),
        *("notes", "n*", "out/.aws/credentials", "out/../me", "/etc/passwd", "/proc/self/environ", "/proc/self/cwd/a"),
        *(
            "--file=.env",
            "--file=~/.aws/credentials",
            "-f.env",
            "-xf.env",
            "-f/etc/passwd",
            "@.env",
            "a,.env",
            "a=@.env",
        ),
        *("HEAD:.env", ":.env", "HEAD:gone/.env", ":0:private/plan", "-L1,5:.env", "file:///etc/passwd", "'.en*'"),
        *("private/plan", "PRIVATE", "priv*/*", "uv.lock", ".git/config", ".mcp.json", "{--output=x,a}", "-m .env"),
    ]
    assert await allowed_among(session, [f"git diff /dev/null {path}" for path in spellings]) == []


async def test_git_diff_reads_whole_folders_when_a_path_seems_to_leave_the_repository(session, workspace):
    lines = [f"git diff src ../{workspace.name}/tests", f"git -C src diff . ../../{workspace.name}/tests"]
    assert await allowed_among(session, [*lines, "git diff a..b src tests"]) == ["git diff a..b src tests"]


async def test_what_cannot_be_known_or_was_not_named_is_not_covered(session):
    lines = [
        *("cat $UNSET", "cat $_", "cat $(echo a)", "cat `a`", "cat ${FILE%x}", "cat {a,{b,c}}", "cat .*/me", "ls $1"),
        *("curl example.com/$MY_TOKEN", "FILE=a cat b", "A=.env; cat $A", "source a && cat $GREETING", "env ls"),
        *("cd tests && cat README.md", "cd tests; cat README.md", "cd .. && ls", "cd && ls", "cd - && ls", "cd out"),
        *("cd src; cat ../README.md", "ls || cd src && cat ../README.md", "cd src | cat ../README.md"),
        *("git -C tests diff README.md", "timeout 5 cat .env", "bash -c 'cat .env'", "echo a | bash", "ls | xargs cat"),
        *(
            "cat <.env",
            "cat >/dev/null .env",
            "ls > out.txt",
            "ls\n\\rm a",
            "ls\ra",
            "ls && rm a",
            "for a in b; do ls; done",
        ),
        *("grep -r text .", "grep -r text", "grep -r src", "grep -rn text tests", "cp -r tests copy", "grep -f .env a"),
        *(
            "cd src && make all",
            "echo a | make all",
            "make all more",
            "tail /etc/hosts /etc/passwd",
            "ls" + " a" * 6000,
        ),
        "ls|" * 30_000,
    ]
    assert await allowed_among(session, lines) == []


@pytest.mark.ripgrep
async def test_ripgrep_is_judged_on_the_files_that_it_would_search(session, workspace):
    (workspace / ".gitignore").write_text("private\n")
    assert await allowed_among(session, ["rg a", "rg a src"]) == ["rg a src"]
    (workspace / "tests/tls.pem").unlink()
    assert await allowed_among(session, ["rg a", "rg --hidden a", "rg -uu a ."]) == ["rg a"]


async def test_a_revisions_path_counts_from_the_top_of_the_repository(session, workspace):
    session.folder = workspace / "src"
    lines = ["git show HEAD:src/a.py", "git show HEAD:./a.py", "git commit -m 'fix: a'", "git show HEAD:README.md"]
    assert await allowed_among(session, lines) == lines[:3]


async def test_only_a_cd_that_goes_nowhere_needs_no_rule(session, workspace):
    lines = [f"cd {workspace} && git status", "cd src && git status"]
    assert await allowed_among(session, lines, ["process.run:git status"]) == lines[:1]


async def test_the_whole_tool_or_the_whole_line_still_allows_anything(session):
    for rule in ("process.run", "process.run:=cat .env > $(a)", "process.run:cat .env > $(a)"):
        assert await session.allowed([rule], "process.run", command="cat .env > $(a)")


async def test_a_denied_command_is_seen_as_bash_would_run_it(session, workspace):
    (workspace / "push").touch()
    session.environment["TOOL"] = "git"
    lines = [
        *("git {push,origin}", "$TOOL push", "G=git; $G push", "export P='git push'; $P", r"$'\x67it' push"),
        *("git pu\\\nsh", "git pus?", "git >log push", "git 2>&1 push", "sh -c 'git {push,}'", "echo $($TOOL push)"),
        *("if a; then ${TOOL} push; fi", "git push" + " a" * 9000, "ls|" * 300 + "$TOOL push", "git push '"),
    ]
    for line in lines:
        with pytest.raises(Failure, match="denied by the rule"):
            await session.access("process.run", command=line)


PIECES = [*"a '\"\\;&|\n\r\t#`(){}<>!,=~$", "$A", "${B}", "$'", "..", "1", "$(b)", " ", " ", "2>&1", ">/dev/null", "&&"]
VARIABLES = {"A": " x  y", "B": "", "HOME": "/h"}


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_a_plain_line_runs_what_it_was_read_as(tmp_path_factory, tail):
    folder, line = tmp_path_factory.getbasetemp(), f"a {tail}"
    assert mentions_command("a", f"{tail}\n{line}")
    commands, plain = parse(line)
    try:
        read = [[one for word in command.words for one in expand(word, VARIABLES, folder)] for command in commands]
    except Unknown:
        return
    if plain and all(command.words[0] == "a" and command.operator != "||" for command in commands):
        script = (
            f"PATH=; a() {{ printf -v all '%s\\1' a \"$@\"; echo -n \"$all\"$'\\2' >&3; }}; eval {shlex.quote(line)}"
        )
        done = subprocess.run(["bash", "-c", f"exec 3>&1; {script}"], env=VARIABLES, capture_output=True)
        ran = [call.split("\1")[:-1] for call in done.stdout.decode().split("\2")[:-1]]
        assert b"syntax error" in done.stderr or (sorted(ran), done.stderr) == (sorted(read), b"")
