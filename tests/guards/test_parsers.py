"""Properties of the small parsers: globs, templates, skills and rules."""

import json
import re
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import printable, spelled_out
from berry_tui.base.yaml_values import load_yaml
from berry_tui.language.instructions import Form, split_forms
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.tools.globs import Glob
from berry_tui.tools.rules import allowing, check_rule, denied
from berry_tui.tools.scope import Scope
from berry_tui.tools.skill_files import find_skills
from berry_tui.tools.tool import Access


def made_of(*pieces, least=0, most=12):
    return st.lists(st.sampled_from(pieces), min_size=least, max_size=most).map("".join)


PATHS = st.lists(made_of("a", "b", least=1, most=2), min_size=1, max_size=4).map("/".join)
GLOB_PARTS = {"a": "a/", "b*": "b[^/]*/", "*": "[^/]+/", "?b": "[^/]b/", "{a,bb}": "(a|bb)/", "**": "([^/]+/)*"}


@given(st.lists(st.sampled_from(list(GLOB_PARTS)), min_size=1, max_size=4), PATHS)
def test_a_glob_matches_what_its_regular_expression_does(parts, path):
    pattern = "([^/]+/)*" * (len(parts) == 1) + "".join(map(GLOB_PARTS.get, parts)) + "[^/]+/" * (parts[-1] == "**")
    expected, glob = bool(re.fullmatch(pattern, f"{path}/")), "/".join(parts)
    assert (Glob(glob).matches(path), Glob(f"!{glob}").matches(path)) == (expected, not expected)


@given(made_of(*"a/*?[]{},!-^\\.", "**", "z-a"), PATHS)
def test_any_glob_is_matched_or_refused(text, path):
    with suppress(Failure):
        assert Glob(text).matches(path) in (True, False)


@given(st.lists(st.sampled_from(["{{$.input}}", "[[a]]", "\n{{a}}\n", "\\{{", "x", "\n", " ", "}", "]"]), max_size=12))
def test_a_template_loses_no_text_and_knows_its_lines(pieces):
    forms = {"{{$.input}}": ("selection", "$.input"), "[[a]]": ("reference", "a"), "\n{{a}}\n": ("inclusion", "a")}
    expected, line = [], 1
    for piece in pieces:
        expected += [Form(*forms[piece], line + piece.startswith("\n"))] if piece in forms else []
        line += piece.count("\n")
    parts = split_forms("".join(pieces), 1)
    assert [part for part in parts if isinstance(part, Form)] == expected
    text = ("\n" * piece.count("\n") if piece in forms else piece.lstrip("\\") for piece in pieces)
    assert "".join(part for part in parts if isinstance(part, str)) == "".join(text)


@given(made_of("[[a]]", "\n{{a}}\n", "`", "``", "~~~", "x", "\n", "> ", "- ", "\\"))
def test_nothing_in_a_fenced_block_is_included_or_referred_to(code):
    assert split_forms(body := f"~~~~{'~' * len(code)}\n{code}", 1) == [body]


@given(st.recursive(st.text(), lambda inner: st.dictionaries(st.text(max_size=5), inner), max_leaves=5))
def test_json_with_ascii_escapes_reads_as_itself(value):
    value = ["😀", "\\ud83d\\ude00", value]
    assert load_yaml(json.dumps(value), "replies.json") == value


@given(made_of(*"a:#'\"[{&*é😀\\- ", ": ", " #"), st.sampled_from(["\n", "\r\n"]))
def test_a_skills_plain_description_is_read_as_written(tmp_path_factory, text, end):
    home = Home.at(tmp_path_factory.mktemp("skill"))
    (folder := home.settings / "skills/tea").mkdir(parents=True)
    (folder / "SKILL.md").write_bytes(end.join(["---", f"description: Use {text}", "---", "Body"]).encode())
    assert find_skills(home, Scope(home.settings), print)["tea"].description == " ".join(f"Use {text}".split())


SUBJECTS = made_of(*"a/.*=~ ';-", "..", "git", ".env", most=5)


@given(st.sampled_from(["files.write", "process.run", "web.fetch"]), SUBJECTS, SUBJECTS.filter(str.strip))
def test_a_rule_denies_at_least_what_it_would_allow(name, narrowed, subject):
    rule, tool, access = f"{name}:{narrowed}", ALL_TOOLS[name], Access(True, subject)
    with suppress(Failure):
        check_rule(rule)
        if list(allowing([rule], tool, access)):
            assert denied([rule], tool, access)


@given(made_of(*"a[]0;\x1b\x07\x9b\r\n\u202e\\"))
def test_filtered_text_is_harmless_and_spelled_out_text_is_whole(text):
    assert printable(text).replace("\n", "").isprintable()
    assert printable(shown := spelled_out(text)) == shown and len(shown) >= len(text)
