"""Properties of what reads other programs' text: settings, addresses, commands, webhooks and replies."""

import json
import shlex
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote_plus

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base import notes
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.key_variables import header_lines
from berry_tui.base.names import look_alikes, told_apart
from berry_tui.base.placeholders import filled, placeholders
from berry_tui.base.secrets import secret_parts
from berry_tui.host.phone.asking import Ticket
from berry_tui.host.triggers.calls import input_of
from berry_tui.language.functions import read_functions
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.coaching.rewriting import fenced, text_in
from berry_tui.runtime.commands.form_answers import with_defaults
from berry_tui.tools.foreign.imports import mentions
from berry_tui.tools.foreign.templates import as_typed
from berry_tui.tools.foreign.tool_names import deny_rules
from berry_tui.tools.mcp.messages import message_of
from berry_tui.tools.plugin_store import _split
from berry_tui.tools.rules import denied
from berry_tui.tools.sandbox.aftermath import _plain_settings
from berry_tui.tools.sandbox.settings_copies import without_credentials
from berry_tui.tools.scope import Scope
from berry_tui.tools.shell.programs import likely_commands
from berry_tui.tools.skills import Skill
from berry_tui.tools.tool import Access
from berry_tui.tools.workspace import Guard
from tests.guards.test_parsers import PATHS, made_of

SECRET = "plum-Crumble-2027"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=4) | st.just(f"a {SECRET}"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "method", "result"]), inner),
    max_leaves=6,
)
NOTHING = Path("/no/such/folder")


@given(made_of("a", " (from ", ")", ", 2027-01-04", " b").map(lambda text: f"x{text}."))
def test_a_note_gives_back_its_words(text):
    assert notes.words_of(f"- {text} (from a conversation in session a, 2027-01-04)") == text


@given(st.lists(st.sampled_from(["${A}", "${env:A}", "${B:-d}", "${A:-d}", "$A", "}", "${ ", "x"]), max_size=8))
def test_placeholders_are_filled_once_and_other_text_stays(pieces):
    values = {"${A}": "${B}", "${env:A}": "${B}", "${A:-d}": "${B}", "${B:-d}": "d"}
    assert filled(text := "".join(pieces), {"A": "${B}"}) == "".join(values.get(one, one) for one in pieces)
    assert len(placeholders(text)) == sum(one in values for one in pieces)


@given(st.dictionaries(made_of("a", "X-", least=1), made_of(*"a: b").map(str.strip)), st.sampled_from(["\n", "\r\n"]))
def test_header_lines_give_back_their_headers(headers, end):
    assert header_lines(end.join(f"{name}: {value}" for name, value in headers.items())) == headers


@given(
    st.lists(st.sampled_from(["[user]", "name = A", "# c", "", "index-url = https://h/simple"]), max_size=4),
    st.sampled_from(["url = https://me:{}@h/r", "\tpassword = {}", "//h/:_authToken={}", "extraHeader = Bearer {}"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_credential_is_found_in_settings_and_left_out_of_their_copy(lines, form, end):
    text = end.join([*lines, form.format(SECRET), *lines])
    assert any(part.strip() == SECRET for part in secret_parts("", text))
    assert SECRET not in (copy := without_credentials(text))
    assert copy.count("name = A") == text.count("name = A")


@given(made_of("[core]", '[remote "a"]', "[alias]", "\n", "\n", "\\", " ", "bare = true", "url = ext::run", "x = !run"))
def test_no_plain_setting_of_a_new_repository_names_a_program(tmp_path_factory, text):
    (config := tmp_path_factory.mktemp("git") / "config").write_text(text)
    for line in _plain_settings(str(config)):
        assert "::" not in line and not line.strip().startswith("x") and not line.endswith("\\")


@given(made_of("a", " ", "\u202f", "é", "e\u0301", "’", "'", least=1, most=4), made_of("a", " ", "é", "'"))
def test_a_name_that_is_told_apart_leads_to_its_file(tmp_path_factory, name, asked):
    ((folder := tmp_path_factory.mktemp("names")) / name).touch()
    assert look_alikes(told_apart(name, asked), folder) == [path.name for path in folder.iterdir()]


@given(JSON, st.sampled_from(["application/json", "text/plain", "form"]), st.sampled_from(["", "\ufeff"]))
def test_a_webhooks_json_arrives_whole_but_for_its_secret(value, kind, mark):
    text = json.dumps([value])
    body = f"payload={quote_plus(text)}" if kind == "form" else mark + text
    got = input_of({"content-type": kind, "x-echo": SECRET}, body.encode(), None, SECRET)
    assert got == {"body": json.loads(text.replace(SECRET, "[key hidden by Berry]")), "headers": {"content-type": kind}}


@given(st.binary(max_size=12), st.sampled_from([None, "utf-16", "utf-7", "latin1", "utf-x", "zlib"]), st.text())
def test_any_webhook_is_refused_or_can_be_stored(body, charset, kind):
    with suppress(Failure):
        assert msgspec.json.encode(input_of({"content-type": kind, "x": "\udcff"}, body, charset, SECRET))


@given(made_of("yes", " ", "1", ",", "\n").map(str.strip), st.sampled_from(["{} ", "#{}: ", "[{}] ", "{}, "]))
def test_an_answer_from_the_phone_loses_only_its_code(answer, form):
    ticket = Ticket("BC234", "", 0)
    assert ticket.quoted_in(form.format("bc234") + answer) == answer
    assert ticket.quoted_in(f"XBC234 {answer}") is None


ANNOTATIONS = made_of(
    *("int", "str", "None", "list[", "dict[", "Literal[", "Optional[", "Annotated[", "]", "]", ",", "|", "()"),
    *("'int'", "'\\0'", "'\\ud800'", "1.5", "...", "|int" * 1500),
    most=5,
)


@given(ANNOTATIONS | ANNOTATIONS.map("list[{}]".format), st.sampled_from(["", "'Adds.'", "'\\ud800'"]))
def test_any_function_becomes_a_tool_that_can_be_stored_or_an_error(tmp_path_factory, annotation, docstring):
    file = tmp_path_factory.mktemp("tools") / "tools.py"
    file.write_text(f"@tool\ndef add(a: {annotation}):\n    {docstring}\n    pass\n")
    found = read_functions(str(file), "tools.py")
    assert len(found.by_name) + len(found.errors) == 1 and msgspec.json.encode(found.by_name)


@given(st.lists(st.sampled_from(["@a.md", "(@b/c.md)", "me@d.md", "`@e.md`", "\n```\n@f.md\n```\n", "@a.md,"])))
def test_only_mentions_outside_code_are_imports(pieces):
    paths = {"@a.md": "a.md", "@a.md,": "a.md", "(@b/c.md)": "b/c.md"}
    assert mentions(" ".join(pieces)) == list(dict.fromkeys(paths[one] for one in pieces if one in paths))


@given(made_of("$ARGUMENTS", "$1", "$2", "$N", " ", "x"), made_of("word", " ", "'", '"', "N=", "$1", " !`run`"))
def test_a_commands_arguments_are_never_lost_and_add_no_command(body, typed):
    text, rest, calls = as_typed(
        Skill("a", "", body, is_template=True), {}, typed, Guard(Scope(NOTHING), Home.at(NOTHING))
    )
    assert not calls and (text + rest).count("word") >= typed.count("word")


@given(st.sampled_from(["{}", "./{}", "/{}", "**/{}", "{}/**", "./{}/**"]), PATHS, PATHS)
def test_an_adopted_rule_denies_what_lies_in_its_folder(form, folder, inner):
    assert denied(
        deny_rules(f"Edit({form.format(folder)})"), ALL_TOOLS["files.write"], Access(True, f"{folder}/{inner}")
    )


@given(st.sampled_from(["{0}/tree/{1}/{2}", "{0}/-/tree/{1}/{2}"]), PATHS, PATHS)
def test_the_address_of_a_folders_web_page_names_a_plugin(form, repository, folder):
    parts = f"https://host.test/{repository}", "v1", folder
    assert _split(form.format(*parts)) == parts


@given(made_of(*"a;|&(){}$`'\"\\ \n=<>*,", "sh -c ", "eval ", "$(", "${"), st.lists(made_of(*"a$ ';", least=1)))
def test_any_line_can_be_guessed_at_and_quoted_words_are_found(line, words):
    assert all(type(word) is str for command in likely_commands(line, {}, NOTHING) for word in command)
    assert list(likely_commands(shlex.join(["echo", *words]), {}, NOTHING)) == [["echo", *words]]


@given(JSON.map(lambda value: json.dumps({"jsonrpc": "2.0", **value} if type(value) is dict else value)), st.binary())
def test_any_line_from_a_server_is_a_message_or_is_passed_over(text, noise):
    for line in (text.encode(), text.encode()[:-1] + noise, noise):
        assert (message := message_of(line)) is None or message.jsonrpc == "2.0"


@given(st.dictionaries(st.sampled_from("abc"), st.integers(0, 9)), st.dictionaries(st.sampled_from("abc"), JSON))
def test_defaults_fill_only_what_an_answer_lacks_and_only_if_they_fit(answer, defaults):
    schema = {
        "type": "object",
        "properties": {name: {"type": "integer", "default": defaults[name]} for name in defaults},
    }
    assert with_defaults(schema, answer) == {name: one for name, one in defaults.items() if type(one) is int} | answer


@given(
    st.lists(st.sampled_from(["x = 1", "    y = '```'", "", "# Done"]), max_size=6), st.sampled_from(["", "Here:\n"])
)
def test_a_small_models_fenced_file_is_read_whole(lines, lead):
    text = "\n".join(["import a", *lines, "z = 2", ""])
    assert text_in(lead + fenced(text), "a.py", "import a\n") == text
