"""Where a surface's words land, at any width."""

import itertools
import random
import re
from collections import Counter

import pytest
from rich.cells import cell_len

from berry_tui.protocol.surfaces.text import surface_lines
from berry_tui.tui.surfaces.layout import draw
from berry_tui.tui.surfaces.live import LiveSurface
from tests.support.surfaces import at, call, nest, nested, update

JUSTIFY = ["start", "center", "end", "stretch", "spaceBetween", "spaceAround", "spaceEvenly"]
ALIGN = ["start", "center", "end", "stretch"]


def lines_of(live, width):
    drawing = draw(live, live.tree.root, width)
    return ["".join(span.text for span in drawing.line(y)) for y in range(drawing.height)]


def shown(tree, width, data=None):
    return [line.rstrip() for line in lines_of(LiveSurface(nested(tree, data)), width)]


def left_of(words, lines):
    return next(cell_len(line[: line.index(words)]) for line in lines if words in line)


def text(words, **properties):
    return nest("Text", text=words, **properties)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("## ↔", "↔"),
        ("# 🎉 #", "🎉"),
        ("  ### $$", "$$"),
        ("**+**", "+"),
        ("`->`", "->"),
        ("## ", None),
        ("\\# of items", "# of items"),
        ("1. __init__.py", "1. __init__.py"),
        *((value, value) for value in ("#", "#7", "-", "***", "3.", "+ 3 more", "- 5%", "**** 4242")),
    ],
)
def test_marks_are_shown_only_where_they_mark_nothing(written, words):
    assert shown(text(written), 20) == surface_lines(nested(text(written))) == ([words] if words else [])


def test_a_button_shows_no_marks():
    button = nest("Button", child=text("### **Save** all"), action={"event": {"name": "go"}})
    assert shown(button, 20) == ["[ Save all ]"]
    assert surface_lines(nested(button)) == ["[ Save all ] /press root"]


@pytest.mark.parametrize("label", ["", " ", at("/missing")])
@pytest.mark.parametrize(
    ("kind", "properties", "on_screen", "as_text"),
    [
        ("CheckBox", {}, "[ ]", "[ ] (root)"),
        ("TextField", {}, "", "____ (root)"),
        ("DateTimeInput", {}, " YYYY-MM-DD", "<YYYY-MM-DD> (root)"),
        ("Slider", {"max": 9}, "●───────────── 0", "0, from 0 to 9 (root)"),
        ("ChoicePicker", {"options": [{"label": "Tea", "value": "t"}]}, "○ Tea", "[ ] Tea (root)"),
    ],
)
def test_an_empty_label_stays_empty(kind, properties, on_screen, as_text, label):
    control = nest(kind, label=label, value=at("/v"), **properties)
    assert (shown(control, 16), surface_lines(nested(control))) == ([on_screen], [as_text])


def test_a_button_without_words_goes_by_its_accessibility_label_and_never_by_its_id():
    go, spoken = {"event": {"name": "go"}}, {"@accessibility": {"label": "Mute"}}
    assert shown(nest("Button", child=text(""), action=go), 20) == ["[ … ]"]
    assert shown(nest("Button", child=text(""), action=go, **spoken), 20) == ["[ Mute ]"]
    with_icon = nest("Button", child=nest("Icon", name="close"), action=go, **spoken)
    assert (shown(with_icon, 20), surface_lines(nested(with_icon))) == (["[ ✕ ]"], ["[ ✕ Mute ] /press root"])


def test_a_bare_check_box_stays_beside_its_words():
    row = nest("Row", nest("CheckBox", label="", value=True), nest("Column", "Water the ferns twice", "today"))
    assert shown(row, 20) == ["[✓] Water the ferns", "    twice", "    today"]


HEADINGS = ["Depot", "Stock", "Change", "Worth"]
DEPOTS = [
    {"Depot": "Oslo", "Stock": "7", "Change": "+0.4%", "Worth": "€1,204,500,000.75"},
    {"Depot": "Thessaloniki", "Stock": "1 204 500", "Change": "-12.25%", "Worth": "€96.10"},
    {"Depot": "東京", "Stock": "", "Change": "n/a", "Worth": "CHF\xa05,000"},
]


def grid(weights=(0, 0, 0, 0), **properties):
    def row(cells):
        cells = (text(cell, weight=weight) for cell, weight in zip(cells, weights, strict=True))
        return nest("Row", *cells, **properties)

    body = nest("List", children={"path": "/depots", "componentId": row(map(at, HEADINGS))})
    return nest("Card", child=nest("Column", row(HEADINGS), nest("Divider"), body))


@pytest.mark.parametrize("tree", [grid((3, 1, 1, 1)), grid((1, 0, 0, 0)), grid(), grid(justify="spaceAround")])
def test_each_value_of_a_grid_is_whole_and_under_its_heading(tree):
    published = nested(tree, {"depots": DEPOTS})
    live = LiveSurface(published)
    for width in range(21, 121):
        for lines in (lines_of(live, width), surface_lines(published, width=width)):
            for depot, heading in itertools.product(DEPOTS, HEADINGS):
                assert not depot[heading] or left_of(depot[heading], lines) == left_of(heading, lines), lines


def test_a_grid_that_does_not_fit_folds_alike_in_every_row():
    assert [line[2:-2].rstrip() for line in shown(grid((3, 1, 1, 1)), 38, {"depots": DEPOTS[:2]})[1:-1]] == [
        "Depot            Stock",
        "Change           Worth",
        "─" * 34,
        "Oslo             7",
        "+0.4%            €1,204,500,000.75",
        "",
        "Thessaloniki     1 204 500",
        "-12.25%          €96.10",
    ]


def test_the_last_values_of_spread_rows_end_at_the_edge():
    rows = [("Tea", "2", "4.50"), ("Shortbread", "12", "118.00")]
    receipt = nest("Column", *(nest("Row", *row, justify="spaceBetween") for row in rows))
    assert shown(receipt, 26) == ["Tea           2       4.50", "Shortbread    12    118.00"]


def test_a_pair_that_does_not_fit_folds_alone():
    pairs = nest("Column", nest("Row", "Tax", "0.96"), nest("Row", "Schwarzwaldtorte", "14.50"))
    assert shown(pairs, 20) == ["Tax  0.96", "Schwarzwaldtorte", "14.50"]
    assert surface_lines(nested(pairs), width=20) == ["Tax  0.96", "Schwarzwaldtorte", "  14.50"]


def test_weights_are_shares_of_the_width():
    assert left_of("b", shown(nest("Row", text("a", weight=3), text("b", weight=1)), 42)) == 32


@pytest.mark.parametrize("line", ["合计12,345.67元", "total  12,345.67", "     12,345.67", "- 12,345.67\n- b"])
def test_a_number_moves_to_the_next_line_whole(line):
    for width in range(9, 18):
        assert any("12,345.67" in one for one in shown(text(line), width))


def test_a_date_is_seen_whole_in_its_field():
    field = nest("DateTimeInput", label="Leaves", value="2027-03-04T05:06:07+01:00", enableDate=True, enableTime=True)
    for width in range(28, 60):
        assert "2027-03-04 05:06:07+01:00" in "\n".join(shown(nest("Row", field, "Gate 4"), width))


def test_a_table_folds_before_it_cuts_a_number():
    rows = [["Thessaloniki harbour", None, 1234567890.25, "€1,204,500,000.75"], ["Oslo", 7, 1, "€9"]]
    assert shown(nest("Table", columns=HEADINGS, rows=rows), 32) == [
        "Depot                      Stock",
        "       Change  Worth",
        "─" * 32,
        "Thessaloniki…",
        "1234567890.25  €1,204,500,000.75",
        "",
        "Oslo                           7",
        "            1  €9",
    ]


@pytest.mark.parametrize("width", [24, 40])
@pytest.mark.parametrize("wide", [-1234567890123.25, "€1,204,500,000.75", "2027-03-04 05:06:07"])
def test_a_wide_number_is_whole_in_any_row_of_a_long_table(wide, width):
    rows = [["Thessaloniki harbour office", 7] for _ in range(1000)]
    rows[501][1] = wide
    for form in (rows, [{"depot": depot, "stock": stock} for depot, stock in rows]):
        assert str(wide) in "\n".join(shown(nest("Table", columns=["depot", "stock"], rows=form), width))


def test_a_wide_number_is_whole_beside_any_bar_of_a_long_chart():
    values = [1000] * 1000
    values[0], values[501] = 1, 999.25
    line = shown(nest("Chart", variant="bar", values=values), 40)[501]
    assert line.endswith(" 999.25") and cell_len(line) <= 40


@pytest.mark.parametrize("width", [40, 120])
@pytest.mark.parametrize(("align", "lean"), [("start", 0), ("center", 1), ("end", 2)])
def test_alignment_is_applied_once_however_containers_nest(align, lean, width):
    wrappers = [
        lambda inner: nest("Column", inner, align=align),
        lambda inner: nest("List", inner, align=align),
        lambda inner: nest("Row", inner, justify=align),
        lambda inner: nest("Column", inner),
    ]
    for outer, *inside in itertools.product(wrappers[:3], wrappers, wrappers):
        tree = outer(inside[0](inside[1](nest("Column", "eighteen cells....", "four", align=align))))
        lines = shown(tree, width)
        assert (left_of("eighteen", lines), left_of("four", lines)) == (
            (width - 18) * lean // 2,
            (width - 4) * lean // 2,
        )


def test_an_aligned_column_moves_cards_groups_and_wrapped_lines():
    assert shown(nest("Column", nest("Card", child=text("Hi")), align="end"), 9) == [
        "   ╭────╮",
        "   │ Hi │",
        "   ╰────╯",
    ]
    assert shown(nest("Column", nest("Column", "a", "bcde"), align="center"), 10) == ["   a", "   bcde"]
    assert shown(nest("Column", "seventeen or so", align="center"), 11) == [" seventeen", "   or so"]
    assert shown(nest("Column", nest("Row", "a", "b", justify="spaceBetween"), align="center"), 6) == ["a    b"]


@pytest.mark.parametrize(("align", "line"), [("start", 0), ("center", 1), ("end", 2)])
def test_a_row_aligns_its_children_down_its_height(align, line):
    for row in (nest("Row", "1\n2\n3", "x", align=align), nest("Row", "1\n2\n3", nest("Column", "x", justify=align))):
        assert ["x" in one for one in shown(row, 20)].index(True) == line


def test_cards_in_a_row_are_equally_tall():
    row = nest("Row", nest("Card", child=text("a\nb")), nest("Divider", axis="vertical"), nest("Card", child=text("c")))
    assert shown(row, 17) == ["╭────╮  │  ╭────╮", "│ a  │  │  │ c  │", "│ b  │  │  │    │", "╰────╯  │  ╰────╯"]


def test_the_current_tab_is_underlined_when_the_titles_fold():
    tabs = nest("Tabs", tabs=[{"title": title, "child": text("page")} for title in ("First", "Second", "Third")])
    assert shown(tabs, 15) == ["First   Second", "━━━━━", "Third", "─" * 15, "page"]


class Maker:
    """Makes a tree at random. Each of its words is different, so that one which is lost or split can be told."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.words = []
        self.data = {}
        self.cards = 0

    def word(self):
        self.words.append(
            f"q{len(self.words)}" + self.random.choice(["z", "z", ",500.25z", "émigréz", "-00:00:00.000z"])
        )
        return self.words[-1]

    def phrase(self, most=4):
        return " ".join(self.word() for _ in range(self.random.randint(0, most)))

    def bound(self, value):
        self.data[key := f"k{len(self.data)}"] = value
        return f"/{key}"

    def leaf(self):
        pick = self.random.choice
        match self.random.randrange(10):
            case 0:
                return nest("Button", child=text(self.phrase(3)), action={"event": {"name": "go"}})
            case 1:
                return nest("CheckBox", label=self.phrase(), value=False)
            case 2:
                options = [{"label": self.phrase(2), "value": str(n)} for n in range(3)]
                style = pick(["chips", "checkbox"])
                return nest("ChoicePicker", label=self.phrase(2), options=options, value=[], displayStyle=style)
            case 3:
                return nest(pick(["TextField", "DateTimeInput"]), label=self.phrase(2), value="")
            case 4:
                return nest(pick(["Slider", "Progress"]), label=self.phrase(2), value=3, max=pick([5, 10**6]))
            case 5:
                return pick([nest("Icon", name="star"), nest("Divider"), nest("Divider", axis="vertical")])
            case 6:
                return nest("Image", url="https://a.example/b", description=self.phrase(2))
        return text(at(self.bound(pick(["", "", "## ", "> ", "* ", "漢字 ", "  "]) + self.phrase(7))))

    def tree(self, depth=0, cards=0):
        pick, kind = self.random.choice, self.random.randrange(7)
        self.cards = max(self.cards, cards)
        if depth > 3 or kind < depth:
            return self.leaf()
        if kind == 3:
            return nest("Card", child=self.tree(depth + 1, cards + 1))
        if kind == 4:
            items = [{key: self.phrase(2) for key in "abc"} for _ in range(3)]
            cells = (text(call("formatString", value=f"${{{key}}}"), weight=pick([0, 0, 1, 2.5])) for key in "abc")
            row = nest("Row", *cells, justify=pick(JUSTIFY))
            return nest("List", children={"path": self.bound(items), "componentId": row}, align=pick(ALIGN))
        children = [self.tree(depth + 1, cards) | {"weight": pick([0, 0, 1, 3])} for _ in range(pick([1, 2, 3, 4]))]
        return nest(pick(["Row", "Column"]), *children, justify=pick(JUSTIFY), align=pick(ALIGN))


def test_nothing_overflows_or_is_lost_at_any_width(seeds=range(60)):
    for seed in seeds:
        maker = Maker(seed)
        published = nested(maker.tree(), maker.data)
        live, letters = LiveSurface(published), Counter(re.findall("[qzé]", "".join(maker.words)))
        for width in (2, 40, 120, *maker.random.sample(range(3, 24), 3), *maker.random.sample(range(24, 100), 3)):
            lines = lines_of(live, width)
            whole = "\n".join(lines)
            assert max(map(cell_len, lines), default=0) <= width, f"seed {seed} at {width}:\n{whole}"
            assert Counter(re.findall("[qzé]", whole)) == letters, f"seed {seed} at {width}:\n{whole}"
            fitting = [word for word in maker.words if len(word) + 4 * maker.cards <= width]
            assert [word for word in fitting if word not in whole] == [], f"seed {seed} at {width}:\n{whole}"
        as_text = "\n".join(surface_lines(published, width=40))
        assert [word for word in maker.words if as_text.count(word) != 1] == [], f"seed {seed}:\n{as_text}"


def test_an_update_draws_the_same_as_a_fresh_start(seeds=range(30)):
    for seed in seeds:
        maker = Maker(seed)
        live, width = LiveSurface(nested(maker.tree(), maker.data)), maker.random.randint(20, 120)
        for key in maker.random.sample(list(maker.data), min(len(maker.data), 4)):
            lines_of(live, width)
            old = maker.data[key]
            new = maker.phrase() if isinstance(old, str) else [*old[:2], {"a": maker.phrase(), "c": maker.word()}]
            live.update(update(live.published, data={key: new}))
            assert lines_of(live, width) == lines_of(LiveSurface(live.published), width), f"seed {seed}"
