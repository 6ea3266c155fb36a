import re

from tests.support import authors
from tests.support.authors import classifier, code, generator

cli = authors.cli


def test_it_draws_every_kind_of_connection(cli):
    code("tune", "return {}")
    code("work", "return 1")
    generator(
        "main",
        tools=["files.read", {"work": {"async": True}}],
        next="judge",
        configure={"routine": "tune", "fields": ["effort"]},
    )
    classifier(
        "judge",
        ["again", "more", "done"],
        next={"select": "$.output", "cases": {"again": "main", "more": "work", "done": None}},
    )
    assert cli("graph", "main").out.replace("  A test.", "").split("\n\n")[0].splitlines() == [
        "● main",
        "├┄ configure effort ┄▷ ■ tune",
        "├┄ call ┄▷ ○ files.read",
        "├┄ async ┄▷ ■ work",
        "▼",
        "◆ judge (by $.output)",
        "┝━ again ━▶ ● main ↺ loop",
        "┝━ more ━▶ ■ work (drawn elsewhere)",
        "┕━ done ━▶ end",
    ]


def test_deep_flows_stay_narrow_and_whole(cli):
    for number in range(300):
        generator(f"r{number}", tools=[f"r{number + 1}"] * (number < 299))
    out = cli("graph").out
    assert all(f"r{number}  A test." in out for number in range(300))


def test_mermaid_gets_labels_as_text(cli):
    label = '"]|<b>`x`</b>;%%\n#1 *end*\x1b[2J'
    classifier("end", [label, "b"], next={"select": "$.output", "cases": {label: "end", "b": None}})
    lines = cli("graph", "end", "--mermaid").out.splitlines()
    escaped = re.fullmatch(r' {4}n0 ==>\|"((?:[\w ]|#\d+;)+)"\| n0', lines[2])[1]
    assert re.sub(r"#(\d+);", lambda found: chr(int(found[1])), escaped) == '"]|<b>`x`</b>;%% #1 *end*'
    assert lines[:2] + lines[3:] == ["flowchart TD", '    n0{"end"}', '    n1(("end"))', '    n0 ==>|"b"| n1']


def test_an_empty_folder_says_how_to_start(cli):
    assert "berry new" in cli("graph").err
