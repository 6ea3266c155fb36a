"""Each kind of file that a person writes reads alike, however an editor saved it."""

import asyncio
import os
import re
import ssl
import subprocess
from pathlib import Path

import certifi
import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.authoring.cases import read_cases
from berry_tui.base import notes
from berry_tui.base.certificates import trusted_bundle
from berry_tui.base.config import load_config
from berry_tui.base.failure import Failure
from berry_tui.base.saved_text import decoded, exact_text, saved_like
from berry_tui.base.yaml_values import load_yaml
from berry_tui.language.functions import read_functions
from berry_tui.language.manifest import Manifest
from berry_tui.language.sources import Sources
from berry_tui.models.http.keys import printed_key
from berry_tui.tools import guidance, plugins, skill_files
from berry_tui.tools.foreign import agents, denials, servers
from berry_tui.tools.hooks.declaring import in_settings
from berry_tui.tools.mcp.editing import add_server, remove_server
from berry_tui.tools.mcp.entries import declared_in
from berry_tui.tui import themes
from berry_tui.tui.writing.attachments import _part
from tests.support.harness import command_line

FORMS = [
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: f"\ufeff{text}".encode("utf-16-be"),
    lambda text: text.replace("\n", "\r").encode(),
    lambda text: text.replace("\n", " \n").rstrip().encode(),
]


def refuse(problem):
    raise Failure("config", str(problem))


def sound(value, problems):
    return refuse(problems) if problems else value


def routine(home, file):
    sources = Sources([file.parent], libraries=home.data, checkers={}, host_tools=())
    return sources.build("one").routines["one"].description


def skill(home, file):
    [found] = skill_files.skills_in(skill_files.Place(str(home.settings / "skills")), refuse)
    return found


def hook(home, file):
    return sound((found := in_settings([file])).hooks, found.problems)[0].command


def manifest(home, file):
    return sound((found := Manifest(file.parent)).imports, found.errors)["kit"]["path"]


PIN = f'{{"path": "café",\n"revision": "{"0" * 64}"}}'
KINDS = {
    "config.toml": ('[models]\ndefault = "o/café"\n', lambda home, _: load_config(home).models.default[2:]),
    "agents/one.md": ("---\nname: one\ndescription: café\nmodel: {}\n---\nWork.\n", routine),
    "one.test.yaml": ("- name: a\n  input: café\n", lambda _, file: read_cases(file)[0].input),
    "themes/mine.YML": (
        "description: café\ndark: false\n",
        lambda home, _: themes.read_theme(home, "mine").description,
    ),
    "plugin.json": (
        f'{{"name": "a", "extensions": {{"ai.strawberry.berry": {{"imports": {{"kit": {PIN}}}}}}}}}',
        manifest,
    ),
    "memory.md": ("café\n", lambda _, file: notes.read_notes(file)),
    "AGENTS.md": (
        "Drink\ncafé\n",
        lambda home, file: guidance.instructions(home, [file.parent], refuse).split("\n")[-1],
    ),
    "skills/tea/SKILL.md": ("---\ndescription: café\n---\nBrew.\n", lambda *place: skill(*place).description),
    "aide.md": ("---\nname: aide\n---\ncafé\n", lambda _, file: next(agents.agents_in(file, refuse)).prompt),
    "hooks.json": ('// Ours\n{"hooks": {"Stop": [{"hooks": [{"command": "café"}]}]}}\n', hook),
    "settings.json": (
        '{"permissions":\n{"deny": ["Bash(café)"]}}\n',
        lambda home, file: denials.denials(home, [str(file)], refuse)[0].name[5:-1],
    ),
    "mcp.json": (
        '{"mcpServers":\n{"a": {"command": "café"}}}\n',
        lambda _, file: sound(*declared_in(file))["a"].command,
    ),
    "codex.toml": (
        '[mcp_servers.a]\ncommand = "café"\n',
        lambda _, file: sound(*servers.codex_servers(file))["a"].command,
    ),
    ".claude-plugin/plugin.json": ('{\n"name": "café"}\n', lambda home, _: plugins.manifest_of(home.settings)["name"]),
}


def save(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_file_reads_alike_or_is_refused_with_the_fix(home, name):
    text, read = KINDS[name]
    for form in FORMS:
        assert read(home, save(home.settings / name, form(text))) == "café"
    with pytest.raises(Failure, match="as UTF-8"):
        read(home, save(home.settings / name, text.encode("cp1252")))
    with pytest.raises(Failure, match="as UTF-8"):
        read(home, save(home.settings / name, text.replace("é", "e").encode("utf-16-le")))
    if not name.endswith(".md"):
        with pytest.raises(Failure, match="emove the ``` lines"):
            read(home, save(home.settings / name, f"```\n{text}\n```\n".encode()))


def test_keys_certificates_and_attachments_read_alike(home, tmp_path):
    certificate = re.search("(?s)-----BEGIN.*?END CERTIFICATE-----\n", Path(certifi.where()).read_text())[0]
    for form in FORMS:
        file = save(tmp_path / "file", form("sk-0123456789abcdef\nA remark\n"))
        assert asyncio.run(printed_key("cmd", "cat file", os.environ, tmp_path)) == "sk-0123456789abcdef"
        assert re.search("abcdef ?\nA remark\n</file>", _part("file", file)["text"])
        bundle = Path(trusted_bundle(home, {"SSL_CERT_FILE": str(save(file, form(certificate)))})).read_bytes()
        last = bundle[bundle.rindex(b"-----BEGIN") :].decode()
        assert b"\r" not in last.encode() and ssl.PEM_cert_to_DER_cert(last) == ssl.PEM_cert_to_DER_cert(certificate)


@pytest.mark.parametrize("verb", ["run", "chat"])
def test_piped_utf16_is_read(workspace, verb):
    port, body = "", "return `<${input}>`"
    if verb == "chat":
        port = "port: {input: true, output: true}\n"
        body = "context.emit(`<${input}>`)"
    header = f"name: one\ndescription: Echoes.\nlanguage: javascript\n{port}"
    text = f"---\n{header}---\nexport default async (input, tools, context) => {{ {body} }}"
    save(workspace / "one.md", text.encode("utf-16"))
    command = command_line(verb, "one", "--path", workspace)
    done = subprocess.run(command, cwd=workspace, input="café\r\n".encode("utf-16"), capture_output=True, timeout=60)
    assert "<café>" in done.stdout.decode(), done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_berry_changes_keeps_its_encoding(home, encoding):
    file = save(notes.persons_notes(home), "- Café\r\n- Two".encode(encoding))
    notes.change_notes(home, file, "- Thé", "- Two")
    assert file.read_bytes() == "- Café\r\n- Thé\r\n".encode(encoding)
    before = '{"mcpServers": {\r\n    "a": {"command": "é"}}}'.encode(encoding)
    add_server(file := save(home.settings / "mcp.json", before), "b", {"command": "ü"})
    assert {name: entry.command for name, entry in declared_in(file).entries.items()} == {"a": "é", "b": "ü"}
    assert remove_server(file, "b") and file.read_bytes() == before


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_tools_file_that_python_cannot_read_is_refused_with_the_fix(tmp_path, encoding):
    file = save(tmp_path / "tools.py", "name = 'é'\n".encode(encoding))
    assert "save it as UTF-8" in read_functions(str(file), "tools.py").errors[0].text


@pytest.mark.parametrize("value", ["False", "FALSE # Ours", "'false'", "no", "true", "True"])
def test_what_limits_a_skill_holds_in_any_spelling(home, value):
    save(home.settings / "skills/tea/SKILL.md", b"Brew.")
    for text in (f"policy:\n  allow_implicit_invocation: {value}", f"policy: {{allow_implicit_invocation: {value}\n}}"):
        file = save(home.settings / "skills/tea/agents/openai.yaml", text.encode())
        assert skill(home, file).for_model == (value.lower() == "true")


def test_what_limits_an_agent_holds_in_any_case(tmp_path):
    file = save(tmp_path / "aide.md", b"---\nname: aide\npermissionMode: Plan\nisolation: WORKTREE\n---\nHelp.")
    assert [(agent.read_only, agent.own_copy) for agent in agents.agents_in(file, refuse)] == [(True, True)]


def test_a_key_before_a_no_break_space_does_not_pass_for_text():
    for text in ("input:\n  city:\xa0Rome", "- text:\xa0Hello", "text:\xa0Hello"):
        with pytest.raises(Failure, match="no-break space"):
            load_yaml(text, "a.yaml")
    assert load_yaml("a: Note:\xa0b\nc: ['d:\xa0e']", "a.yaml") == {"a": "Note:\xa0b", "c": ["d:\xa0e"]}


@given(st.text("a\r\né🍓\u2028"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_text_is_read_as_it_was_saved_and_saved_as_it_was_read(text, encoding):
    content = text.encode(encoding)
    assert decoded(content) == re.sub("\r\n?", "\n", text)
    assert (exact_text(content), saved_like(content, text)) == (text, content)
