"""Properties of what reads settings files: Berry's own, those of other clients, Git's and make's."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base import config
from berry_tui.base.json_files import parse_settings
from berry_tui.base.repository import branch_of, stores_of
from berry_tui.tools.foreign.denials import _denied, _forbidden
from berry_tui.tools.foreign.servers import _parse_codex, servers_of
from berry_tui.tools.mcp.editing import add_server, remove_server
from berry_tui.tools.sandbox.harmless import is_harmless
from berry_tui.tools.sandbox.repositories import obeyed_by_git
from berry_tui.tools.shell.needs import _recipes
from tests.guards.test_parsers import made_of

AWKWARD = made_of("a", "//", "/*", "*/", ",", "}", "]", '"', "\\", " ", "\n", "é")
GAPS = st.sampled_from(["", " ", "\r\n", '// "a": [,\n', '/* } " */'])
TOML_VALUES = st.sampled_from(
    [
        '""',
        '"a"',
        '"A_B"',
        '"before_tool"',
        '"a \'b"',
        "0",
        "-1",
        "inf",
        "true",
        "[]",
        '["a"]',
        "[1]",
        '{a = "b"}',
        "{}",
    ]
)


def values(leaves, keys):
    return st.recursive(
        st.none() | st.booleans() | st.integers(-2, 2) | leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=6,
    )


def loosely(value, gap):
    """JSON with `gap` between its tokens, and a comma after each member."""
    if isinstance(value, dict):
        members = (f"{json.dumps(key)}{gap}:{gap}{loosely(item, gap)}{gap},{gap}" for key, item in value.items())
        return f"{{{gap}{''.join(members)}}}"
    if isinstance(value, list):
        return f"[{gap}{''.join(f'{loosely(item, gap)},{gap}' for item in value)}]"
    return json.dumps(value)


def tables(*keys):
    pairs = st.dictionaries(st.sampled_from(keys), TOML_VALUES, max_size=3)
    return pairs.map(lambda table: "".join(f"{key} = {value}\n" for key, value in table.items()))


@given(values(AWKWARD, AWKWARD), GAPS)
def test_comments_and_trailing_commas_change_no_value(value, gap):
    assert parse_settings(gap + loosely(value, gap) + gap) == value


@given(st.dictionaries(st.sampled_from("abc"), AWKWARD), st.sampled_from("abcd"), values(AWKWARD, AWKWARD), st.data())
def test_adding_or_removing_a_server_leaves_the_rest_of_the_file(arguments, name, other, data):
    servers = {key: {"command": "run", "args": [argument]} for key, argument in arguments.items()}
    gap = data.draw(st.none() | GAPS)
    document = {"other": {"mcpServers": other}, "mcpServers": servers}
    with TemporaryDirectory() as folder:
        (file := Path(folder, "mcp.json")).write_bytes(
            (json.dumps(document) if gap is None else loosely(document, gap)).encode()
        )
        # A file that was plain JSON must stay so, for the other clients that read it.
        read = json.loads if gap is None else parse_settings
        assert remove_server(file, name) == bool(servers.pop(name, None))
        assert read(file.read_text()) == document
        add_server(file, name, servers.setdefault(name, {"command": "new"}))
        assert read(file.read_text()) == document


@given(
    st.one_of(
        tables("on", "tools", "routine", "command", "timeout", "sandbox").map("[[hooks]]\n".__add__),
        tables("env", "cmd", "hosts", "header").map("[secrets.a]\n".__add__),
        tables("command", "env", "mode", "auth").map("[agents.a]\n".__add__),
        tables("a", '"a b"').map("[agents]\n".__add__),
        tables("headers", "base_url").map("[providers.a]\n".__add__),
    )
)
def test_any_table_of_the_configuration_is_read_or_named_in_the_error(text):
    try:
        assert isinstance(config._parse(text), config.Config)
    except ValueError as error:
        assert str(error).startswith(text.lstrip("[").partition("]")[0])


@given(tables("command", "args", "url", "env", "http_headers", "env_http_headers", "bearer_token_env_var"))
def test_a_server_of_codex_is_used_or_named_and_costs_no_other(table):
    entries, problems = _parse_codex(f'[mcp_servers.good]\ncommand = "run"\n[mcp_servers.odd]\n{table}')
    assert "good" in entries and ("odd" in entries) != any("odd" in problem for problem in problems)


@given(
    st.dictionaries(
        st.sampled_from(["command", "args", "url", "env", "cwd", "headers"]),
        values(made_of("a", "./", "${CLAUDE_PLUGIN_ROOT}", "${user_config.a}", "${"), st.just("A")),
    )
)
def test_a_server_of_a_plugin_is_used_or_named_and_costs_no_other(entry):
    with TemporaryDirectory() as plugin:
        Path(plugin, ".mcp.json").write_text(json.dumps({"good": {"command": "run"}, "odd": entry}))
        entries, problems = servers_of(Path(plugin), Path(plugin))
    assert "good" in entries and ("odd" in entries) != any("odd" in problem for problem in problems)


@given(
    st.lists(st.sampled_from(["git", "push", ["a", "b"]]), min_size=1, max_size=4),
    st.sampled_from(["allow", "forbidden"]),
)
def test_each_command_that_codex_forbids_becomes_a_rule(pattern, decision):
    rules = _forbidden(f"prefix_rule(pattern={pattern!r}, decision={decision!r})")
    assert len(rules) == (decision == "forbidden") * 2 ** pattern.count(["a", "b"])
    assert all(found == [f"process.*:{line}"] for line, found in rules.items())


def test_a_rule_of_codex_with_very_many_alternatives_still_denies_the_last():
    letters = list("abcdefghijklmnopqrst")
    assert "git t" in _forbidden(f"prefix_rule(pattern={['git', letters, letters]!r}, decision='forbidden')")


@given(values(made_of("Bash", "Read", "mcp__", "(", ")", "*", "/", ":", "a"), st.sampled_from(["permissions", "deny"])))
def test_any_deny_list_gives_rules_or_a_clear_error(value):
    for document in ({"permissions": value}, {"permissions": {"deny": value}}):
        with suppress(ValueError):
            assert all(
                rule and isinstance(rule, str) for rules in _denied(json.dumps(document)).values() for rule in rules
            )


@given(
    st.text("ab .é", min_size=1).map("x{}x".format),
    st.sampled_from(["", "\n", "\r\n"]),
    st.booleans(),
    st.binary(max_size=9),
)
def test_a_git_file_leads_to_its_store_and_any_other_bytes_do_no_harm(name, end, is_whole, noise):
    with TemporaryDirectory() as scratch:
        (tree := Path(scratch).resolve() / "tree").mkdir()
        (store := tree.parent / name).mkdir()
        (store / "HEAD").write_bytes(f"ref: refs/heads/work{end}".encode())
        (store / "config").write_bytes(f"[core]\n\thooksPath = {name}{end}".encode())
        (tree / ".git").write_bytes(f"gitdir: {store if is_whole else f'../{name}'}{end}".encode())
        assert (stores_of(f"{tree}/.git"), branch_of(tree)) == ([str(store)], "work")
        assert str(tree / name) in obeyed_by_git(f"{tree}/.git", scratch)
        (tree / ".git").write_bytes(b"gitdir: " + noise)
        assert branch_of(tree) == ""


@given(st.lists(st.sampled_from(["fund=false", "# a note", "", "//r.example/:_authToken=abc", "_auth = abc", "x"])))
def test_an_npmrc_with_a_login_is_never_harmless(lines):
    with TemporaryDirectory() as folder:
        Path(folder, ".npmrc").write_text(text := "\r\n".join(lines))
        assert is_harmless(f"{folder}/.npmrc") == (bool(text) and "abc" not in text and "x" not in lines)


@given(
    st.dictionaries(st.sampled_from("abcd"), st.sets(st.sampled_from("abcd")), min_size=1), st.sampled_from(["", "\n"])
)
def test_a_makefiles_goal_leads_to_the_recipes_that_make_would_run(needs, gap):
    makefile = "".join(
        f"{name}: {' '.join(sorted(others))}\n\techo $TOKEN_{name}\n{gap}" for name, others in needs.items()
    )
    reached = [next(iter(needs))]
    for name in reached:
        reached += sorted(needs.get(name, set()) - set(reached))
    assert {name for name in needs if f"TOKEN_{name}" in _recipes(makefile, [])} == needs.keys() & reached
