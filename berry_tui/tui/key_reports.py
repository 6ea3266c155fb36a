"""Keys as the kitty protocol reports them, turned into what a terminal sends for the same keys without it.

So there is one way for a key to act, whatever the terminal, the layout and the locks. A report also has an exact name,
such as `shift+enter`, which counts only where something is bound to it. xterm's `modifyOtherKeys` is read the same way.
"""

import re
import sys
from enum import IntFlag
from string import ascii_lowercase
from typing import NamedTuple


class Held(IntFlag):
    SHIFT = 1
    ALT = 2
    CTRL = 4
    SUPER = 8
    HYPER = 16
    META = 32
    CAPS_LOCK = 64
    NUM_LOCK = 128


class Report(NamedTuple):
    plain: str = ""
    """Text, or one escape sequence. It is empty for a key that sends nothing without the protocol, such as shift."""
    name: str = ""


_REPORT = re.compile(r"\x1b\[([\d:]*)(?:;([\d:]*))?(?:;([\d:]*))?([u~A-FHPQS])")
_LOCKS = Held.CAPS_LOCK | Held.NUM_LOCK
_COMMANDING = Held.SUPER | Held.HYPER | Held.META
_RELEASE = 3
_NAMES = {"\r": "enter", "\t": "tab", "\x1b": "escape", "\x7f": "backspace", " ": "space"}
_FUNCTIONAL = range(57344, 63744)
_F13_TO_F35 = range(57376, 57399)
_KEYPAD_TEXT = dict(enumerate("0123456789./*-+\r=,", 57399))
_KEYPAD_MOVES = dict(enumerate(("1D", "1C", "1A", "1B", "5~", "6~", "1H", "1F", "2~", "3~"), 57417))
_CONTROL_CODES = {
    **{key: chr(code) for code, keys in ((0, " @2"), (27, "[3"), (28, "\\4"), (29, "]5")) for key in keys},
    **{key: chr(code) for code, keys in ((30, "^~6"), (31, "_/-7"), (127, "?8"), (8, "\x7f")) for key in keys},
    **{letter: chr(code) for code, letter in enumerate(ascii_lowercase, 1)},
}
_LAYOUTS = (
    "фисвуапршолдьтщзйкыегмцчня",  # Russian
    "                  і",  # Ukrainian, where it differs
    "αβψδεφγηιξκλμνοπ ρστθωςχυζ",  # Greek
    "שנבגקכעיןחלךצמםפ רדאוה סטז",  # Hebrew
    "ش ؤيثبلاهتنمةىخحضقسفعرصءغئ",  # Arabic
    "ㅁㅠㅊㅇㄷㄹㅎㅗㅑㅓㅏㅣㅡㅜㅐㅔㅂㄱㄴㅅㅕㅍㅈㅌㅛㅋ",  # Korean
    "ฟิแกำดเ้ร่าสทืนยๆพหะีอไปัผ",  # Thai
)
"""What the keys a to z give on other layouts, for terminals that do not report a key's place on a US keyboard."""
_US_LETTERS = {own: us for layout in _LAYOUTS for own, us in zip(layout, ascii_lowercase, strict=False) if own != " "}


def read_report(sequence: str) -> Report | None:
    """None for a sequence that is no key report."""
    if not (found := _REPORT.fullmatch(sequence)):
        return None
    codes, state, text = (_numbers(field) for field in found.groups("")[:3])
    modifiers, event, *_ = *state, 0
    held, final = Held(max(modifiers - 1, 0) & 0xFF), found[4]
    if event == _RELEASE:
        return Report()
    if final == "~" and codes == [27]:  # modifyOtherKeys
        return _character_key(text, held)
    if final != "u":
        return _functional_key(codes[0] or 1, final, held)
    written = "".join(_character(code) for code in text if code >= 32 and code != 127)
    # AltGr comes as ctrl and alt together, with the text that it made.
    if written and not held & _COMMANDING and (Held.CTRL not in held or Held.ALT in held):
        return Report(written)
    if move := _KEYPAD_MOVES.get(codes[0]):
        return _functional_key(int(move[0]), move[1], held)
    if codes[0] in _F13_TO_F35:
        return _functional_key(codes[0], "u", held)
    return _character_key(codes, held)


def _functional_key(number: int, final: str, held: Held) -> Report:
    modifiers = held & ~_LOCKS
    return Report(f"\x1b[{number}{f';{modifiers + 1}' if modifiers else ''}{final}")


def _character_key(codes: list[int], held: Held) -> Report:
    own, shifted, on_us_keyboard, *_ = *map(_character, codes), "", ""
    if not (own := _KEYPAD_TEXT.get(codes[0], "" if codes[0] in _FUNCTIONAL else own)):
        return Report()
    # A Latin layout keeps its own letters: Dvorak's ctrl+c is not where the US keyboard has it.
    key = own.lower() if own.isascii() else on_us_keyboard or _US_LETTERS.get(own.lower(), own)
    name = "+".join([*sorted(str(one.name).lower() for one in held & ~_LOCKS), _NAMES.get(key, key)])
    if key == "\t" and Held.SHIFT in held:
        return Report("\x1b[Z", name)
    if held & _COMMANDING and key not in "\r\t\x1b\x7f":
        return Report("", name)
    plain = (shifted or own.upper()) if Held.SHIFT in held else own
    if Held.CAPS_LOCK in held and not held & (Held.CTRL | Held.ALT):
        plain = plain.swapcase()
    if Held.CTRL in held:
        plain = _CONTROL_CODES.get(plain) or _CONTROL_CODES.get(key, plain)
    elif Held.ALT in held and Held.SHIFT not in held and key in ("b", "f"):  # These move by a word.
        plain = key
    return Report(f"\x1b{plain}" if Held.ALT in held else plain, name)


def _numbers(field: str) -> list[int]:
    return [int(part[:9] or 0) for part in field.split(":")]


def _character(code: int) -> str:
    return chr(code) if 0 < code <= sys.maxunicode and not 0xD800 <= code <= 0xDFFF else ""
