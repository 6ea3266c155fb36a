"""Frontmatter as people write it, which is often not YAML. Each key is read alone, so a slip costs only that key."""

import re

from berry_tui.base.markdown_file import MarkdownFile
from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.values import Json, JsonObject, as_text
from berry_tui.base.yaml_values import YamlFailure, parse_yaml

_KEY = lazy_pattern(r"""^(?: (?=(?:disallowedT|t)ools:))?["']?([\w-]+)["']?[ \t]*:(?!//)""", re.MULTILINE)
"""One stray space before a list of tools does not make it a part of the description."""
_COMMENT = lazy_pattern(r"(?:^|[ \t])#.*", re.MULTILINE)
_COMMENT_LINE = lazy_pattern(r"(?<=\n)#.*")
_BLOCK = lazy_pattern(r"[|>][+-]?\d?\s")
_WORD = lazy_pattern(r"""[^\s,()\[\]"']++(?:\((?:[^()]|\([^()]*+\)|(?!))*+\)?)?""")
_PROSE = ("description", "when_to_use", "argument-hint")
_LIMITING = ("tools", "allowed-tools", "disallowedTools", "permissionMode", "disable-model-invocation")
"""These take something away, so they hold in any case and with any or no separator between their words."""


def _letters(key: str) -> str:
    return re.sub("[-_]", "", key).lower()


def _spelled(key: str) -> str:
    return next((known for known in _LIMITING if _letters(known) == _letters(key)), key)


def read_header(file: MarkdownFile) -> JsonObject:
    """Raises a ValueError for what cannot be made out."""
    if file.head.lstrip().startswith("{") or not (keys := list(_KEY.finditer(file.head))):
        whole = _yaml(file.head, file.head_line)
        return {_spelled(str(key)): value for key, value in whole.items()} if isinstance(whole, dict) else {}
    header: JsonObject = {}
    line = file.head_line + file.head.count("\n", 0, keys[0].start())
    for key, end in zip(keys, [*(key.start() for key in keys[1:]), len(file.head)], strict=True):
        written = file.head[key.end() : end]
        header.setdefault(_spelled(key[1]), _value(key[1], written, line))
        line += written.count("\n")
    return header


def _value(key: str, written: str, line: int) -> Json:
    text = _COMMENT_LINE.sub("", written).strip()
    quoted, block = text[:1] in ("'", '"'), _BLOCK.match(f"{text}\n")
    if quoted or block or (key not in _PROSE and (text[:1] in "[{" or "\n" in text)):
        try:
            return _yaml(f"key: {written}", line)["key"]
        except (ValueError, TypeError):
            if key in ("name", "description") and quoted and text.count(text[0]) == 1:
                raise ValueError(f"line {line}: the quotes around {key} are never closed. Close them") from None
    if block:
        return text[block.end() :]
    if quoted and text[-1] == text[0]:
        return text[1:-1]
    return text if key in _PROSE else _COMMENT.sub("", text).strip()


def _yaml(text: str, line: int) -> Json:
    try:
        return parse_yaml(text, "", first_line=line).value
    except YamlFailure as failure:
        raise ValueError(f"line {failure.line}: {failure.text.rstrip('.')}") from None


def text_of(header: JsonObject, key: str) -> str:
    return as_text(header.get(key) or "").strip()


def is_on(header: JsonObject, key: str, default: bool = False) -> bool:
    value = header.get(key)
    return default if value in (None, "") else as_text(value).lower() in ("true", "yes", "on", "1")


def words_of(value: Json) -> list[str]:
    """A list, or a text with commas or spaces between its items. What an item has in brackets stays with it."""
    if isinstance(value, dict):
        value = [key for key in value if is_on(value, key)]
    items = value if isinstance(value, list) else [value]
    return [word for item in items if isinstance(item, str) for word in _WORD.findall(item) if word != "-"]
