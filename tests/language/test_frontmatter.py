import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator

from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.base.values import to_json
from berry_tui.language.build import Build
from berry_tui.language.frontmatter import FRONTMATTER, frontmatter_schema
from berry_tui.language.routine import Configure, Next, Port, ToolUse
from berry_tui.language.shapes import sound_parts


def test_model_and_language_decide_the_kind(folder):
    folder.generator("write")
    folder.classifier("judge")
    folder.code("count")
    folder.content("rules")
    kinds = {id: routine.kind for id, routine in folder.build().routines.items()}
    assert kinds == {"write": "generator", "judge": "classifier", "count": "code", "rules": "content"}


def test_every_key_reaches_the_routine(folder):
    folder.code("policy")
    folder.content(
        "desk",
        "Help.",
        """model:
  provider: acme
  id: large
  select:
    interaction: request
    input_modalities: [text, image]
    supported_parameters: [effort]
    tool_choice: [allowed_tools]
    structured_output: true
  effort: low
  max_output_tokens: 900
input: {type: string}
output: {type: object, properties: {default: {type: string, maxLength: 9}}}
tools: [{policy: {async: true, output: true}}, runtime.notify]
next: {select: $.output.default, cases: {again: desk, stop: null}, input: null}
configure: {routine: policy, fields: [effort, tools]}
port: {input: true, output: true, limits: {pending: 2}}
limits: {calls: 3, cost: 0.5}""",
    )
    desk = folder.routine("desk")
    lists = ("text", "image"), ("effort",), ("allowed_tools",)
    assert desk.model == ModelNeed("acme", "large", "generation", "request", *lists, True, True)
    assert (desk.effort, desk.max_output_tokens, desk.input) == ("low", 900, {"type": "string"})
    assert desk.tools == (ToolUse("policy", "policy", True, True), ToolUse("runtime.notify"))
    assert desk.next == Next("", "$.output.default", {"again": "desk", "stop": None}, None)
    assert desk.configure == Configure("policy", ("effort", "tools"))
    assert desk.port == Port(True, True, {"pending": 2})
    assert desk.limits == {"calls": 3, "cost": 0.5}
    assert Build.load(folder.build("desk").dump()) == folder.build("desk")


def test_a_model_is_asked_only_for_what_the_author_wrote(folder):
    folder.generator("talk", "port: {output: true}\noutput: {type: object}\ntools:")
    folder.classifier("judge", "tools: [runtime.context.read]")
    assert folder.routine("talk").model == ModelNeed()
    assert folder.routine("judge").model == ModelNeed(operation="classification")


@pytest.mark.parametrize(
    ("header", "error"),
    [
        ("limit: {}", "5: unknown key 'limit'; did you mean 'limits'"),
        ("port:\n  inptu: true", "6: unknown key 'port.inptu'; did you mean 'input'"),
        ("\xa0port: {}", r"5: unknown key '\\xa0port'; did you mean 'port'"),
        ("port: {input: yes}", "5: port.input must be true or false"),
        ("limits: {calls: true}", "5: limits.calls must be a whole number"),
        ("limits: {deadline: 0}", "5: limits.deadline cannot be 0"),
        ("limits: {concurrency: 0}", "5: limits.concurrency cannot be 0; use 1 or more"),
        ("limits: {}\nlimits: {}", "6: the key 'limits' is already on line 5"),
        ("tools: other", r"5: tools must be a list.*\[brackets\]"),
        ("tools:\n- other\n- other", "7: 'other' is listed twice"),
        ("tools:\n- other:\n  async: true", "6: an entry of tools has several keys"),
        ("tools: [{other: {asink: true}}]", "5: .*did you mean 'async'"),
        ("tools: [othre]", "5: there is no routine named 'othre'; did you mean 'other'"),
        ("tools: [rules]", "5: 'rules' is content"),
        ("language: javascript", "4: a routine cannot have both model and language"),
        ("next: rules", "5: 'rules' is content"),
        ("next: files.read", "5: 'files.read' is a host tool"),
        ("next: ''", "5: there is no routine named ''"),
        ("next: {}", "5: next needs either to, or select with cases"),
        ("next: {to: other, select: $.output, cases: {a: other}}", "5: next needs either"),
        ("next: {select: $.output, cases: {}}", "5: next.cases is empty"),
        ("next:\n  select: $.output\n  cases:\n    a: absent", "8: there is no routine named 'absent'"),
        ("next: {select: $..a, cases: {a: other}}", "5: .*several values"),
        ("next: {to: other, input: '$.output[1:]'}", "5: .*several values"),
        ("next: {to: other, input: '$.output[?@.a]'}", "5: .*several values"),
        ("next: {to: other, input: '$.output.a-b c'}", "5: .*not a JSONPath"),
        ("next:\n  to: other\n  input:\n    tone: warm", r"8: 'warm' is not a path.*\$literal"),
        ("next: {to: other, input: $.state.a}", r"5: .*start with \$.input or \$.output"),
        ("next: {to: other, input: {$literal: 1, b: 2}}", r"5: \$literal must be alone"),
        ("configure: {routine: other, fields: [effort]}", "5: 'other' is a generator"),
        ("configure: {routine: other}", "5: 'configure.fields' is missing"),
        ("configure: {routine: policy, fields: [ports]}", "5: an entry of configure.fields cannot be 'ports'"),
        ("input: string", "5: input must be a map"),
        ("input:\n  properties:\n    a:\n      default: 1", "8: 'default' would never be applied"),
        ("input:\n  requierd: [a]", "6: 'requierd' is not a JSON Schema keyword; did you mean 'required'"),
        ("input:\n  type: strnig", "6: .*did you mean 'string'"),
        ("input:\n  type: null", "6: .*write 'null'"),
        ("input:\n  properties:\n    a: string", "7: 'string' is not a schema"),
        ("input:\n  items:\n    pattern: '('", "7: .*regex"),
        ("output:\n  $ref: https://example.invalid/a.json", "6: .*never fetched"),
        ("output:\n  $ref: !ref rules", "6: .*never fetched"),
        ("output: {$ref: '#'}", "5: this .ref loops"),
    ],
)
def test_one_mistake_gives_one_error_with_its_line_and_fix(folder, header, error):
    folder.generator("other")
    folder.content("rules")
    folder.code("policy")
    folder.generator("one", header)
    [line] = folder.errors("one")
    assert re.match(f"one.md:{error}", line), line
    assert "; " in line


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("---\nname: one\n", "1: the frontmatter never ends"),
        ("---\n---\n", "2: the frontmatter has no keys"),
        ("---\ndescription: d\n---\n", "2: 'name' is missing"),
        ("---\nname: one two\n---\n", "2: name cannot be 'one two'"),
        ("---\nname: web.one\n---\n", "2: the name 'web.one' is kept for host tools"),
        ("\n\n---\nname: one\ndescription: Note: this\n---\n", "5: .*put quotes around text that holds ': '"),
        ("---\nname: one\nmodle: {}\ntools: []\n---\n", "3: unknown key 'modle'; did you mean 'model'"),
        ("---\nname: one\nmodel: large\n---\n", "3: model must be a map"),
        ("---\nname: one\nmodel: {id: large}\n---\n", "3: an exact connection needs both"),
        ("---\nname: one\nlanguage: python\n---\n", "3: language cannot be 'python'; use javascript"),
        ("---\nname: one\ninput: {}\n---\n", "3: without model or language this is content"),
        ("---\nname: one\ndescription: Café\n---\n".encode("latin-1"), "3: .*save the file as UTF-8"),
        ("---\nname: one\n---\n".encode("utf-16-le"), "1: .*save the file as UTF-8"),
        pytest.param("---\nname: one\n---\n" + "x" * 2**20, "1: the file is larger than 1 MiB", id="large"),
    ],
)
def test_broken_files(folder, text, error):
    folder.write("one.md", text)
    [line] = folder.errors()
    assert re.match(f"one.md:{error}", line), line


def test_all_errors_come_at_once_in_order(folder):
    folder.generator("one", "prot: {}\nnext: absent\ntools: [3, two, gone]", "[[lost]]")
    folder.classifier("two", "output: {type: number}")
    places = [line.split(": ")[0] for line in folder.errors("one")]
    assert places == ["one.md:5", "one.md:6", "one.md:7", "one.md:7", "one.md:9", "two.md:5"]


def test_syntax_errors_point_into_the_file(make_folder):
    folder = make_folder("js", checkers={"javascript": lambda code: (code.split("\n").index("+*") + 1, "bad token")})
    folder.code("one", body="\n\n// a comment\n+*")
    assert folder.errors() == ["one.md:10: bad token; correct the code"]


@pytest.mark.parametrize(
    ("header", "error"),
    [
        ("output: {type: string}", "the output is not"),
        ("output: {type: object}", "the output is not"),
        ("output: {oneOf: [{const: a}, {type: string}]}", "the output is not"),
        ("output: {properties: {a: {enum: [1]}, b: {type: integer}}}", "the property 'b' is not"),
        ("output: {properties: {a: {enum: [1]}}, required: [b]}", "the property 'b' is not"),
        ("output: {properties: {a: {properties: {b: {const: 1}}}}}", "the property 'a' is not"),
        ("output: {oneOf: [{const: a}, {const: a}]}", 'refuses its own alternative "a"'),
        ("output: {type: string, enum: [a, true]}", "refuses its own alternative true"),
        ("tools: [runtime.state.write]", "only be plain readers"),
        ("configure: {routine: judge, fields: [effort]}", "only a generator"),
    ],
)
def test_what_a_classifier_cannot_have(folder, header, error):
    folder.classifier("judge", header)
    [line] = folder.errors()
    assert error in line


@pytest.mark.parametrize(
    ("output", "path", "warnings"),
    [
        ("{enum: [yes, no]}", "$.output", []),
        ("{enum: [yes, no, maybe]}", "$.output", ['can be "maybe"']),
        ("{enum: [yes]}", "$.output", ["is never 'no'"]),
        ("{properties: {a: {type: boolean}}}", "$.output.a", ["can be false", "can be true"]),
        ("{type: integer}", "$.output", ["never a string"]),
        ("{type: string}", "$.output", []),
    ],
)
def test_a_missing_case_is_foreseen(folder, output, path, warnings):
    folder.generator("pick", f"output: {output}\nnext: {{select: {path}, cases: {{yes: pick, no: null}}}}")
    found = folder.build("pick").warnings
    assert len(found) == len(warnings)
    assert all("pick.md:6: " in line and text in line for line, text in zip(found, warnings, strict=True))


KEYS = st.sampled_from(sorted(set(re.findall(r'"(\w+)":', to_json(FRONTMATTER))) | {"$ref", "$literal", "oneOf"}))
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 2, 1.5, "", "one", "load", "$.output", "#", "javascript", "classification"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
HEADERS = st.dictionaries(st.sampled_from(list(FRONTMATTER["properties"])[1:]), VALUES, max_size=2).map(
    lambda header: {"name": "one", "model": {}} | header
)


@given(HEADERS)
def test_editors_and_the_build_agree(header):
    assert Draft7Validator(frontmatter_schema()).is_valid(header) == (not sound_parts(header, FRONTMATTER)[1])


def test_the_editor_schema_is_a_schema():
    Draft7Validator.check_schema(frontmatter_schema())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=200)
@given(HEADERS)
def test_any_frontmatter_builds_or_gives_located_errors(folder, header):
    folder.write("one.md", f"---\n{to_json(header)}\n---\nText.")
    try:
        build = folder.build()
    except Failure as failure:
        assert all(re.search(r"one\.md:\d+: .+; ", line) for line in failure.message.split("\n"))
    else:
        assert Build.load(build.dump()) == build
