"""After a restart, only a call that needs a missing secret waits for it."""

import json

import msgspec
import pytest

from berry_tui.base.config import Config
from berry_tui.base.environment import MISSING_SECRET, Environment
from berry_tui.base.failure import Failure
from berry_tui.tools.mcp.entries import Entry, require_secrets
from berry_tui.tools.scope import Policy
from tests.support.tool_context import Session

MAKEFILE = "test: build\n\tpytest\n\nbuild:\n\tcc\nship: build upload\nupload:\n\n\tput \\\n  $(DEPLOY_TOKEN)\n"


@pytest.fixture
def session(workspace, home):
    session = Session(workspace, home)
    session.missing = frozenset({"DEPLOY_TOKEN", "GITHUB_TOKEN", "PGPASSWORD", "NPM_TOKEN", "VERCEL_TOKEN"})
    (workspace / "sub").mkdir()
    for name in ("deploy.sh", "sub/inner.py"):
        (workspace / name).write_text("send $DEPLOY_TOKEN")
    (workspace / "Makefile").write_text(MAKEFILE)
    (workspace / "package.json").write_text(json.dumps({"scripts": {"test": "jest", "preship": "a $DEPLOY_TOKEN"}}))
    return session


async def waits(session, name, **input):
    try:
        await session.access(name, **input)
    except Failure as failure:
        assert failure.code == MISSING_SECRET
        return True
    return False


async def test_a_command_waits_only_if_it_needs_one(session):
    needing = [
        *('curl -H "A: ${DEPLOY_TOKEN}" a', "printenv DEPLOY_TOKEN", "python -c 'os.environ[\"DEPLOY_TOKEN\"]'"),
        *("./deploy.sh", "bash -e deploy.sh now", ". deploy.sh && ls", "cd sub && uv run python inner.py"),
        *("make ship", "make -j 2 upload", "npm run ship", "yarn ship", "npm publish"),
        *("env", "env | sort", "printenv", "export -p", "set", "cat /proc/self/environ"),
        *("gh pr list", "timeout 5 /usr/bin/gh api", "A=1 psql", "echo $(gh api)", "sh -c 'gh api'", "npx vercel"),
    ]
    others = [
        *("ls", "cat deploy.sh", "echo gh psql", "echo $DEPLOY_TOKENS", "make", "make test", "npm test", "git status"),
        *("env A=1 ls", "printenv HOME", "set -e; export A=1", "python -m http.server", "./absent"),
    ]
    assert [line for line in (*needing, *others) if await waits(session, "process.run", command=line)] == needing


async def test_a_denied_command_does_not_wait(session):
    session.policy = Policy(deny=("process.run:gh",))
    with pytest.raises(Failure, match="denied"):
        await session.access("process.run", command="gh pr list")


async def test_a_command_that_failed_says_what_it_ran_without(session):
    assert "note" not in await session.call("process.run", command="true")
    assert "DEPLOY_TOKEN, GITHUB_TOKEN" in (await session.call("process.run", command="false"))["note"]


async def test_the_web_waits_for_the_key_or_the_proxy_that_it_would_use(session):
    session.config = msgspec.convert({"search": {"service": "brave"}}, Config)
    assert not await waits(session, "web.search", query="tea")
    session.missing = frozenset({session.config.search.api_key_env})
    assert await waits(session, "web.search", query="tea")

    session.missing, session.environment["NO_PROXY"] = frozenset({"HTTPS_PROXY"}), "near.test"
    urls = ["https://far.test", "http://far.test", "https://near.test", "https://localhost"]
    assert [url for url in urls if await waits(session, "web.fetch", url=url)] == urls[:1]


def test_a_server_waits_for_a_variable_of_its_entry():
    environment = Environment(missing=frozenset({"TOKEN"}))
    require_secrets(Entry("serve", args=("${OTHER}", 1)), environment)
    with pytest.raises(Failure, match="needs TOKEN"):
        require_secrets(Entry(url="http://localhost", headers={"A": "Bearer ${TOKEN:-none}"}), environment)
