"""Tries Berry against the protocol's own server and its conformance suite. It is not part of the default run.

    nice python -m tests.live.mcp_servers [--cache FOLDER] [--only TEXT] [TRIAL ...]

It needs Linux and micromamba. It installs Node and the packages into the cache, and then runs each trial in a scratch
home, in a network namespace that has only loopback.
"""

import argparse
import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import httpx
from mcp import Client, StdioServerParameters

from benchmarks.isolation import isolate
from berry_tui.api import events, open_runtime
from berry_tui.base.home import Home
from berry_tui.protocol import commands
from tests.support.harness import Berry
from tests.support.mcp_servers import listening, write_servers
from tests.support.model_apis import tool_names
from tests.support.model_server import Call, ModelServer
from tests.support.oauth_server import address_in

PACKAGES = {
    "everything": "server-everything@2026.8.31",
    "conformance": "conformance@0.1.16",
    "conformance-next": "conformance@0.2.0-alpha.12",
}
KNOWN_TO_FAIL = {
    "json-schema-2020-12-preservation": "a model gets schemas in a plain form, with $defs written out",
    "auth/cross-app-access-complete-flow": "Berry does not sign in to a company's identity provider",
    "auth/enterprise-managed-authorization": "Berry does not sign in to a company's identity provider",
    "auth/wif-jwt-bearer": "Berry takes no token from a cloud's workload identity",
    "auth/dpop": "the MCP package's client has only bearer tokens",
    "auth/dpop-nonce": "the MCP package's client has only bearer tokens",
}

TOOLS = {
    "echo": ({"message": "Hello"}, "Echo: Hello"),
    "get-annotated-message": ({"messageType": "success", "includeImage": True}, "image/png"),
    "get-env": ({}, "PATH"),
    "get-resource-links": ({"count": 2}, "is at demo://"),
    "get-resource-reference": ({"resourceType": "Blob", "resourceId": 1}, "demo://"),
    "get-structured-content": ({"location": "Chicago"}, "humidity"),
    "get-sum": ({"a": 2, "b": 3}, "is 5"),
    "get-tiny-image": ({}, "iVBOR"),
    "gzip-file-as-resource": ({"name": "tea.gz", "data": "data:text/plain,tea", "outputType": "resource"}, "H4sI"),
    "toggle-simulated-logging": ({}, "Started"),
    "toggle-subscriber-updates": ({}, "Started"),
    "trigger-elicitation-request": ({}, "Favorite Integer: 42"),
    "trigger-long-running-operation": ({"duration": 1, "steps": 2}, "completed"),
    "trigger-url-elicitation": ({"url": "http://127.0.0.1/sign-in", "message": "Sign in."}, "User completed"),
}
"""Each tool of server-everything: its arguments, and words from its result."""
PROMPTS = {
    "args-prompt": ("Paris", "weather in Paris"),
    "completable-prompt": ("Sales David", "David"),
    "resource-prompt": ("Text 1", "Resource 1"),
    "simple-prompt": ("", "simple prompt"),
}
TEMPLATES = {"Dynamic_Text_Resource": ("3", "Resource 3"), "Dynamic_Blob_Resource": ("4", "UmVzb3VyY2UgN")}


def least_answer(request):
    """Only the required fields are filled in, so any default must come from Berry."""
    if request.secret:
        return httpx.get(address_in(request.prompt)).headers["location"]  # Where a browser would end.
    if not (schema := request.schema):
        return "yes"
    usual = {"boolean": True, "string": "x"}
    return {name: usual.get(schema["properties"][name].get("type"), 1) for name in schema.get("required", [])}


async def run_assistant(home, calls_for):
    """Runs the assistant with a model that makes each call of `calls_for(tools)`. Gives the events and the tools."""

    def respond(body):
        served = (tool["function"] for tool in body["tools"] if tool["function"]["name"].startswith("mcp_s_"))
        calls = calls_for({tool["name"].removeprefix("mcp_s_"): tool["parameters"] for tool in served})
        made = sum(message["role"] == "tool" for message in body["messages"])
        return Call(f"mcp_s_{calls[made][0]}", calls[made][1]) if calls[made:] else "Done."

    with ModelServer(respond) as model:
        model.configure(home)
        async with open_runtime(home=home.data, folder=home.data.parent, grants=["mcp.*"], attended=True) as runtime:
            run, seen = await runtime.start("assistant", "Go"), []
            async for event in run.events():
                seen.append(event)
                if isinstance(event, events.Requested) and event in run.requests:
                    await run.answer(event, least_answer(event))
            assert await run.result() == "Done."
    return seen, {name.removeprefix("mcp_s_") for name in tool_names(model.requests[0]) if name.startswith("mcp_s_")}


async def as_the_sdk_lists(program):
    async def decline(context, question):
        raise AssertionError("Listing asks nothing.")

    async with Client(StdioServerParameters(command=str(program)), elicitation_callback=decline) as client:
        lists = (await client.list_tools()).tools, (await client.list_prompts()).prompts
        return [{one.name: one for one in found} for found in (*lists, (await client.list_resources()).resources)]


async def try_everything(home, program):
    tools, prompts, resources = await as_the_sdk_lists(program)
    tasks = {name for name, tool in tools.items() if tool.execution and tool.execution.task_support == "required"}
    assert (tools.keys() - tasks, prompts.keys()) == (TOOLS.keys(), PROMPTS.keys()), (list(tools), list(prompts))
    seen, offered = await run_assistant(home, lambda _: [(name, given) for name, (given, _) in TOOLS.items()])
    assert offered == TOOLS.keys(), offered
    ends = {event.name: event for event in seen if isinstance(event, events.Ended)}
    for name, (_, words) in TOOLS.items():
        assert words in json.dumps(ends[f"mcp.s.{name}"].value), ends[f"mcp.s.{name}"]
    notices = " ".join(event.text for event in seen if isinstance(event, events.Noted))
    assert all(f"{name} (it runs only as an MCP task" in notices for name in tasks), notices

    berry = Berry(home, home.data.parent / "work")
    berry.workspace.mkdir()
    try:
        await berry.open()
        listed = {snippet.name.removeprefix("s:") for snippet in await berry.do(commands.ListSnippets)}
        # A tool has added tea.gz, and the server has said so.
        assert listed - {"tea.gz"} == prompts.keys() | resources.keys() | TEMPLATES.keys(), listed
        for name, (typed, words) in (
            PROMPTS | TEMPLATES | {name: ("", f"{one.uri}:\n#") for name, one in resources.items()}
        ).items():
            content = await berry.do(commands.ExpandSnippet, f"s:{name}", typed)
            assert words in (content if isinstance(content, str) else json.dumps(content)), (name, content)
    finally:
        await berry.close()
    counts = f"{len(TOOLS)} tools, {len(prompts)} prompts, {len(resources)} resources and {len(TEMPLATES)} templates"
    return f"{counts}; left out: {', '.join(tasks)}"


def everything(packages, scratch, only):
    programs = packages / "node_modules/.bin"
    program = programs / "mcp-server-everything"
    for transport, kind, path in (("stdio", "", ""), ("streamableHttp", "http", "mcp"), ("sse", "sse", "sse")):
        home = Home.at(scratch / transport / "berry")
        with listening(programs, scratch, transport) if kind else nullcontext() as port:
            entry = {"type": kind, "url": f"http://127.0.0.1:{port}/{path}"} if kind else {"command": str(program)}
            write_servers(home.settings / "mcp.json", s=entry)
            print(f"  passed  {transport}: {asyncio.run(try_everything(home, program))}", flush=True)
    return True


def conformance(packages, scratch, only):
    suite = ["node", packages / "node_modules/@modelcontextprotocol/conformance/dist/index.js"]
    listed = subprocess.run([*suite, "list", "--client"], capture_output=True, text=True, check=True).stdout
    scenarios = [name for name in re.findall(r"^  - (\S+)", listed, re.MULTILINE) if only in name]
    client, good = shlex.join([sys.executable, "-m", __spec__.name, "--client"]), bool(scenarios)
    for name in scenarios:
        command = [*suite, "client", "--command", client, "--scenario", name]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        checks = "".join(re.findall(r"^Passed: (\S+),", done.stdout, re.MULTILINE))
        why = f" (known: {KNOWN_TO_FAIL[name]})" if done.returncode and name in KNOWN_TO_FAIL else ""
        print(f"  {'FAILED' if done.returncode else 'passed'}  {name}: {checks} checks{why}", flush=True)
        if done.returncode and not why:
            good = False
            print(done.stdout)
    return good


def oauth_entry(url, scenario, given):
    """What a person would put under "oauth", having been given these credentials."""
    names = {"client_id": "clientId", "client_secret": "clientSecret", "issuer": "issuer"}
    names |= {"private_key_pem": "privateKey", "signing_algorithm": "signingAlgorithm"}
    oauth = {key: given[name] for name, key in names.items() if name in given}
    if "cimd" in scenario:
        oauth["clientMetadataUrl"] = "https://conformance-test.local/client-metadata.json"
    if "client-credentials" in scenario:
        about = httpx.get(url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")).json()
        oauth |= {"grantType": "client_credentials", "issuer": about["authorization_servers"][0]}
    return oauth or None


def be_the_client(url):
    """What the suite starts for each scenario."""
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT") or "{}")
    wanted, oauth = given.get("toolCalls"), oauth_entry(url, os.environ["MCP_CONFORMANCE_SCENARIO"], given)

    def calls_for(tools):
        if wanted:
            return [(call["name"], call["arguments"]) for call in wanted]
        if "json_schema_echo" in tools:
            return [("json_schema_echo", {"schema": tools["json_schema_2020_12_tool"]})]
        return [(name, {"a": 2, "b": 3} if name == "add_numbers" else {}) for name in tools]

    with tempfile.TemporaryDirectory() as scratch:
        home = Home.at(Path(scratch, "berry"))
        write_servers(home.settings / "mcp.json", s={"url": url, "oauth": oauth})
        asyncio.run(run_assistant(home, calls_for))


def install(names, cache):
    node = cache / "nodejs-22"
    if not (node / "bin/node").exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", node, "-c", "conda-forge", "nodejs=22"], check=True)
    os.environ["PATH"] = f"{node / 'bin'}:{os.environ['PATH']}"
    for name in names:
        if not (cache / PACKAGES[name] / "package-lock.json").exists():
            command = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", cache / PACKAGES[name]]
            subprocess.run([*command, f"@modelcontextprotocol/{PACKAGES[name]}"], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help=f"by default all of: {', '.join(PACKAGES)}")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "live-cache"))
    parser.add_argument("--only", default="", metavar="TEXT", help="run the scenarios with this in their names")
    parser.add_argument("--client", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.client:
        return be_the_client(options.client)
    names, cache = options.trials or list(PACKAGES), options.cache.resolve()
    if unknown := set(names) - PACKAGES.keys():
        parser.error(f"there is no trial {unknown.pop()}. Choose from {', '.join(PACKAGES)}")
    install(names, cache)
    isolate(required=True)
    path, failed = os.environ["PATH"], []
    for name in names:
        print(PACKAGES[name], flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.clear()
            os.environ.update(PATH=path, HOME=scratch, LANG="C.UTF-8", BERRY_LOCAL_SERVERS="", BERRY_NOTIFY="")
            os.environ.update(BROWSER="", PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring")
            trial = everything if name == "everything" else conformance
            if not trial(cache / PACKAGES[name], Path(scratch), options.only):
                failed.append(name)
    return f"These failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
