import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol.surfaces.publish import press
from berry_tui.protocol.surfaces.text import buttons, enter, surface_lines
from tests.support.surfaces import ESCAPES, at, nest, nested, part, surface, todo_list

OPTIONS = [{"label": "Small", "value": "s"}, {"label": "Large, hot", "value": "l"}]


def test_repeated_controls_are_numbered_and_can_be_used():
    published = todo_list("tea", "milk")
    data = enter(published, None, "note.2", "oat")
    assert surface_lines(published, data) == [
        "tea   Note: ____ (note.1)  [ Drop ] /press drop.1",
        "milk  Note: oat (note.2)   [ Drop ] /press drop.2",
    ]
    second = buttons(published)[1]
    pressed = press(published, version=1, component=second.component, data=data, scope=second.scope)
    assert (second.id, pressed.context) == ("drop.2", {"name": "milk", "note": "oat"})


def test_secrets_escapes_and_other_schemes_are_not_printed():
    published = surface(
        part("key", "TextField", label=ESCAPES, variant="obscured", value=at("/key")),
        part("file", "Image", url="file:///etc/hosts"),
        part("web", "Video", url="https://example.com/a"),
        data={"key": "secret"},
    )
    assert surface_lines(published) == [
        "abc: ******** (key)",
        "Image: (no web address)",
        "Video: https://example.com/a",
    ]


@pytest.mark.parametrize(
    ("kind", "properties", "typed", "value", "wrong"),
    [
        ("CheckBox", {}, "Yes", True, "maybe"),
        ("TextField", {"variant": "number"}, "1.5", 1.5, "nan"),
        ("Slider", {"max": 10, "steps": 2}, "6", 5, "11"),
        ("ChoicePicker", {"options": OPTIONS}, "large, hot", ["l"], "s, l"),
        ("ChoicePicker", {"options": OPTIONS, "variant": "multipleSelection"}, "Small, 2", ["s", "l"], "3"),
        ("DateTimeInput", {"enableDate": True, "enableTime": True}, "2027-01-02 09:30", "2027-01-02T09:30", "soon"),
        ("DateTimeInput", {"enableTime": True, "min": "09:00"}, "09:30", "09:30", "08:00"),
    ],
)
def test_typed_values(kind, properties, typed, value, wrong):
    published = surface(part("it", kind, label="It", value=at("/v"), **properties))
    assert enter(published, None, "it", typed) == {"v": value}
    with pytest.raises(Failure, match="it cannot be"):
        enter(published, None, "it", wrong)
    with pytest.raises(Failure, match="Use one of: it"):
        enter(published, None, "other", typed)


def test_a_date_limit_may_be_any_data():
    field = part("it", "DateTimeInput", value=at("/v"), min=at("/first"))
    with pytest.raises(Failure, match="Not before 20270102"):
        enter(surface(field, data={"first": 20270102}), None, "it", "2027-01-01")


def test_markdown_is_written_without_its_marks_and_with_its_addresses():
    text = "## Plan\n\n- **Read** [the notes](https://a.example/n)\n  twice\n- `run` it\n\n> Soon"
    assert surface_lines(nested(nest("Text", text=text))) == [
        "Plan",
        "",
        "• Read the notes (https://a.example/n)",
        "  twice",
        "• run it",
        "",
        "│ Soon",
    ]


def test_a_value_stays_with_its_caption_and_a_mark_with_its_words():
    figures = nest("Row", nest("Column", "31", "Open"), nest("Column", "4", "Late"))
    task = nest(
        "Row", nest("CheckBox", label="", value=True), nest("Column", "Mend", "a\nb"), nest("Icon", name="star")
    )
    assert surface_lines(nested(nest("Column", figures, task))) == ["31 · Open | 4 · Late", "[x]  Mend  ★", "a", "b"]


def test_a_table_lines_up_wide_characters():
    table = part("t", "Table", columns=["name", "n"], rows=[["漢字漢", 1], ["a", 20]])
    assert surface_lines(surface(table)) == ["name     n", "漢字漢   1", "a       20"]
