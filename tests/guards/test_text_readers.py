"""Properties of what reads running text: servers' errors and lists, models' replies, requests, globs and arguments."""

import asyncio
import json
import re
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock, patch
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.ripgrep_stand_in import _matching_lines
from berry_tui.base.secrets import secret_parts
from berry_tui.language.cloning import without_login
from berry_tui.models.connection import ToolCall
from berry_tui.models.http.errors import complaint, server_error, stream_status
from berry_tui.runtime.coaching.clues import Clues, pattern_of
from berry_tui.runtime.kinds.searching import CALL, as_called
from berry_tui.runtime.talking.slips import call_in_text
from berry_tui.tools.copies.dependencies import redirecting
from berry_tui.tools.mcp import offers
from berry_tui.tools.mcp.sign_in import SignIn
from berry_tui.tools.mismatches import not_found
from berry_tui.tools.sandbox import proxy
from berry_tui.tools.sandbox.covers import Covers
from berry_tui.tools.sandbox.explaining import Ending, explain
from berry_tui.tools.sandbox.map import Map
from berry_tui.tools.sandbox.sockets import Connection
from berry_tui.tools.shell.arguments import paths_in
from berry_tui.tools.watched import Pattern, split_glob
from tests.guards.test_parsers import made_of
from tests.guards.test_settings_readers import values

ERRORS = values(
    made_of("context length is ", "4,096", "429", " tokens", " > ", "9" * 30, "s", "rate_limit", "tool_use_failed"),
    st.sampled_from(["error", "message", "detail", "details", "code", "status", "n_ctx", "retryDelay", "msg", "loc"]),
)
LISTED = st.dictionaries(
    st.sampled_from(["name", "uri", "uriTemplate", "inputSchema", "arguments", "annotations"]),
    values(made_of("a", "/", " ", "{", "}", "{?b}", "{/c*}"), st.sampled_from(["name", "type", "required"])),
)


@given(
    st.sampled_from([302, 400, 401, 404, 429, 500, 503]), ERRORS, made_of("1", ".", "-", "Mon, 4 Jan ", "2027 ", "e9")
)
def test_any_error_of_a_server_names_it_and_gives_sound_figures(status, body, wait):
    error = server_error("Acme", status, body, complaint(body), {"retry-after": wait}, "Set the key")
    assert "Acme" in error.message and 400 <= stream_status(body) < 600
    assert (error.retry_after or 0) >= 0 and (error.context or 128) >= 128


@given(st.lists(LISTED, max_size=4), st.sampled_from(["tool", "prompt", "resource", "template"]))
def test_an_odd_item_of_a_servers_list_costs_no_other(items, kind):
    read = (lambda tool: offers.tool_of(tool, ())) if kind == "tool" else getattr(offers, f"{kind}_of")
    found, _ = offers.read_list([*items, {"name": "good", "uri": "good:", "uriTemplate": "good:{x}"}], read)
    assert "good" in found and all(re.fullmatch(r"[\w.-]+", name) for name in found)
    for template in found.values() if kind == "template" else ():
        assert "{" not in offers.uri_of(template, dict.fromkeys(template.arguments, "{a}/b"))


@given(st.text("ab:@/#% é", min_size=1), st.sampled_from(["", ":8080", "/a@b"]))
def test_the_password_in_an_address_is_secret_and_is_left_out_of_a_pin(password, rest):
    address = f"https://me:{quote(password, safe='')}@example.com{rest}"
    assert password in secret_parts("ADDRESS", address)
    assert without_login(address) == f"https://example.com{rest}"


@given(
    made_of("Sure", " ", "\n", "{", "}", "`", "[", '"name"', ":", "files"), values(st.text(max_size=3), st.just("path"))
)
def test_a_call_that_is_written_out_is_found_after_any_prose(prose, input):
    written = json.dumps({"name": "files_read", "arguments": input})
    assert call_in_text(prose, ["files.read"]) == ""
    assert call_in_text(prose + written, ["files.write", "files.read"]) == "files.read"


@given(values(st.text(max_size=3), st.just("path")).filter(bool))
def test_the_input_of_a_tool_that_was_found_by_search_arrives_whole(input):
    meant = as_called(ToolCall("1", CALL.name, {"name": "mcp.a.b", "input": json.dumps(input)}), ["mcp.a.b"])
    assert (meant.name, meant.input) == ("mcp.a.b", input)


@given(made_of("Rename ", "old_name", " to ", "`", '"', "(", "[", "\\", "1.25", " ", "é", "a.py", "+"))
def test_each_clue_of_a_request_finds_itself(request_text):
    clues = Clues(f"{request_text} in src/a.py", ["src/a.py", "b.py"])
    assert clues.named == ["src/a.py"]
    assert all(re.search(pattern_of(term), f" {term} ") for term in clues.terms)


@given(*[made_of("a", "bb", " ", "\t", "\n", "\r\n")] * 3)
def test_an_edit_that_does_not_fit_is_shown_lines_of_the_file(text, old, new):
    message = not_found(text, old, new, "a.py").message
    if found := re.search(r"from line (\d+), is:\n(.*)", message, re.DOTALL):
        assert "\n".join(text.replace("\r", "").split("\n")[int(found[1]) - 1 :]).startswith(found[2])
    else:
        assert message.endswith("copy the text exactly.")


@given(
    st.lists(st.sampled_from(["a", "b c", "é"]), max_size=3),
    st.sampled_from(["*.txt", "**/*.txt", "?.{txt,md}", "n.txt"]),
)
def test_a_triggers_glob_is_split_into_its_folder_and_what_matches_there(folders, end):
    folder, pattern = split_glob("/".join([*folders, end]))
    assert folder == ("/".join(folders) or ".")
    assert Pattern(pattern).matches("n.txt") and not Pattern(pattern).matches("n.txt.part")


@given(
    st.sampled_from(["", "--file=", "-f", "-xzf", "HEAD:", "@", "a,", "k=v:"]),
    made_of("a", "/", ".", "-", " ").map(".{}z".format),
)
def test_a_path_is_found_in_any_usual_form_of_argument(lead, path):
    assert path in paths_in(lead + path, Path("/no/such/folder"))


@given(st.lists(st.lists(st.sampled_from("abcx"), min_size=1, max_size=4), max_size=5), st.integers(0, 3))
def test_the_stand_in_for_ripgrep_gives_the_same_lines_however_a_file_is_cut(blocks, context):
    lines = [line for block in blocks for line in block]
    near = [at for at in range(len(lines)) if "x" in lines[max(at - context, 0) : at + context + 1]]
    found = _matching_lines(iter("\n".join(block) + "\n" for block in blocks), re.compile("x").search, context)
    assert list(found) == [(at + 1, ":" if lines[at] == "x" else "-", lines[at]) for at in near]


@given(
    made_of("warning: ", "/no/such", "~", "..", "'", "\0", " ", "\n", "Permission denied"),
    st.sampled_from(["'{}'", "‘./{}’", "{}:"]),
)
def test_a_hidden_file_is_explained_among_any_other_output(noise, quoted):
    map = Map({"/no/work": "write"}, {}, ("/no/work",), None, "/no/home")
    output = f"{noise}\ncat: {quoted.format('.env')} Permission denied\n{noise}"
    ending = Ending("make", "/no/work", 1, output, map, Covers({"/no/work/.env": "is secret"}), {}, (), (), {})
    assert ".env is hidden: it is secret." in explain(ending, read_only=False)


@given(
    st.sampled_from(["GET", "CONNECT"]),
    made_of("http://", "a.example", "A", ":", "80", "9" * 6, "@", "/", "[", "]", " ", "é"),
)
def test_the_proxy_answers_any_request_and_asks_only_about_a_plain_host(method, target):
    async def refuse(gate, host, port, *, tunnel):
        assert re.fullmatch(r"[a-z0-9.:]+", host) and 0 < port < 65536
        raise Failure("refused", "Nobody has allowed it.")

    async def answer():
        reader, writer = asyncio.StreamReader(), Mock(drain=AsyncMock())
        reader.feed_data(f"{method} {target} HTTP/1.1\r\nHost: b.example\r\n\r\n".encode())
        reader.feed_eof()
        await proxy.serve(None, Connection(reader, writer))
        return writer.write.call_args.args[0]

    with patch.object(proxy, "way_to", refuse):
        assert re.match(rb"HTTP/1.1 40[03] ", asyncio.run(answer()))


@given(made_of("http://127.0.0.1:1/", "?", "&", "#", "code=1", "error=x", "state=", "other", "%", " ", "'"))
def test_a_pasted_address_without_the_sign_ins_state_is_refused(pasted):
    pending = SimpleNamespace(url="", redirect_uri="http://127.0.0.1:1/callback", state="ours")
    with pytest.raises(Failure, match=r"That is not the address|of another sign-in"):
        asyncio.run(SignIn(None, pending, None).take(pasted))


@given(st.lists(st.sampled_from(["/no/shop", "/no/shop/src", "/no/shop2", "/no/shop.old", "/no/shop/.copy", "x"])))
def test_only_the_folders_own_paths_are_redirected_to_its_copy(paths):
    moved = {"/no/shop": "/no/shop/.copy", "/no/shop/src": "/no/shop/.copy/src"}
    redirect = redirecting(Path("/no/shop"), Path("/no/shop/.copy"))
    assert redirect(":".join(paths)) == ":".join(moved.get(path, path) for path in paths)
