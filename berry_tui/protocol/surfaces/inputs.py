"""What each input can hold, and how what a person types becomes that."""

import re
from datetime import date, datetime, time

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, printable
from berry_tui.base.values import Json
from berry_tui.protocol.surfaces.catalog import MAX_TEXT
from berry_tui.protocol.surfaces.functions import list_of, number_of, short_number, text_of
from berry_tui.protocol.surfaces.tree import Node

_YES, _NO = ("yes", "y", "true", "on", "1", "x"), ("no", "n", "false", "off", "0", "")


def is_multiple(picker: Node) -> bool:
    return picker.properties.get("variant") == "multipleSelection"


def chosen(value: Json) -> list[str]:
    """A picker's selection. Publishers often give one choice as a bare string."""
    return [value] if isinstance(value, str) else [item for item in list_of(value) if isinstance(item, str)]


def span(slider: Node) -> tuple[float, float]:
    least = slider.properties.get("min", 0)
    return least, max(least, slider.properties["max"])


def step(slider: Node) -> float:
    """How far one key moves it."""
    least, most = span(slider)
    if "steps" in slider.properties:
        return float((most - least) / slider.properties["steps"])
    return 1 if 5 <= most - least <= 100 else (most - least) / 100


def snapped(slider: Node, number: float) -> Json:
    least, most = span(slider)
    number = min(max(number, least), most)
    if size := step(slider):
        number = float(f"{least + round((number - least) / size, 0) * size:.12g}")
    number = min(max(number, least), most)
    return int(number) if number == int(number) else number


def date_form(field: Node) -> str:
    has_date, has_time = field.properties.get("enableDate"), field.properties.get("enableTime")
    return "YYYY-MM-DD HH:MM" if has_date and has_time else "HH:MM" if has_time else "YYYY-MM-DD"


def field_value(field: Node, text: str) -> Json:
    """What a text or date field holds while it shows `text`, which may be half typed."""
    if field.kind == "DateTimeInput":
        return re.sub(r"(?<=\d) (?=\d)", "T", text.strip(), count=1)
    if field.properties.get("variant") == "number" and (number := number_of(text)) is not None:
        return int(text) if re.fullmatch(r"\s*[+-]?[0-9]{1,300}\s*", text) else number
    return text


def field_text(field: Node, value: Json) -> str:
    text = printable(text_of(value)).replace("\t", " ")
    if field.kind == "DateTimeInput":
        text = re.sub(r"(?<=\d)T(?=\d)", " ", text)
    return text if field.properties.get("variant") == "longText" else text.replace("\n", " ")


def misfit(node: Node, value: Json) -> str:
    """Why an input cannot hold `value`; empty when it can."""
    match node.kind:
        case "CheckBox":
            return "" if isinstance(value, bool) else "Enter yes or no."
        case "Slider":
            least, most = span(node)
            fits = type(value) in (int, float) and least <= value <= most
            return "" if fits else f"Enter a number from {short_number(least)} to {short_number(most)}."
        case "ChoicePicker":
            values = [option["value"] for option in node.properties["options"]]
            known = set(chosen(value)).intersection(values)
            if isinstance(value, list) and len(known) == len(value) and (is_multiple(node) or len(known) <= 1):
                return ""
            return one_line(f"Choose {'any' if is_multiple(node) else 'one'} of: {', '.join(values)}.")
        case "TextField" if node.properties.get("variant") == "number":
            return "" if value == "" or type(value) in (int, float) else "Enter a number."
    if not isinstance(value, str) or len(value) > MAX_TEXT:
        return f"Enter text of up to {MAX_TEXT:,} characters."
    return _date_misfit(node, value) if node.kind == "DateTimeInput" and value else ""


def parse(node: Node, text: str) -> Json:
    """The value that a typed line stands for."""
    value: Json
    match node.kind:
        case "CheckBox":
            word = text.strip().lower()
            value = word in _YES if word in _YES + _NO else None
        case "Slider":
            value = int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else number_of(text)
        case "ChoicePicker":
            options = node.properties["options"]
            names = {str(number): option["value"] for number, option in enumerate(options, 1)}
            names |= {option[key].casefold(): option["value"] for key in ("label", "value") for option in options}
            names |= {option["value"]: option["value"] for option in options}
            words = map(str.strip, [text] if text.strip().casefold() in names else text.split(","))
            value = list(dict.fromkeys(names.get(word, names.get(word.casefold())) for word in words if word))
        case _:
            value = field_value(node, text)
    if fault := misfit(node, value):
        raise Failure("invalid_input", f"{node.id} cannot be {one_line(text, 60)!r}. {fault}")
    return snapped(node, value) if node.kind == "Slider" and "steps" in node.properties else value


def _date_misfit(field: Node, value: str) -> str:
    form = date_form(field)
    if (moment := _moment(value, form)) is None:
        return f"Write it as {form}."
    earliest, latest = (text_of(field.properties.get(key)) for key in ("min", "max"))
    if moment < (_moment(earliest, form) or moment):
        return f"Not before {one_line(earliest)}."
    return f"Not after {one_line(latest)}." if moment > (_moment(latest, form) or moment) else ""


def _moment(text: str, form: str) -> datetime | None:
    try:
        if form == "HH:MM":
            return datetime.combine(date.min, time.fromisoformat(text.rpartition("T")[2]), None)
        return datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        return None
