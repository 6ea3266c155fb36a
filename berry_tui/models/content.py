"""Values as the parts of a message."""

import re

import msgspec

from berry_tui.base.values import Json, to_json
from berry_tui.models.connection import Media, Text

_LABEL = re.compile(r"\[(?=\s*from\s+the\s+(?:(?:runtime|person|user)\s*[],.:]|\w+,? not the person))", re.IGNORECASE)


def quoted(text: str) -> str:
    """Mark Berry's own labels in a text as quoted, so that a file or a page cannot pose as another sender."""
    return _LABEL.sub("(quoted: ", text)


def native_parts(content: Json) -> tuple[Text | Media, ...]:
    """The parts of a value of the form `{parts: […]}`.

    A value that has media in such a form somewhere inside is its JSON and then those media. Any other has no parts.
    """
    if parts := _envelope(content):
        return parts
    if not isinstance(content, dict | list) or b'"mediaType"' not in msgspec.json.encode(content):
        return ()
    media: list[Media] = []
    text = to_json(_without_media(content, media))
    return (Text(text), *media) if media else ()


def _without_media(value: Json, media: list[Media]) -> Json:
    """The value with a note in the place of each medium, which is added to `media`."""
    if parts := _envelope(value):
        kept = []
        for given, part in zip(value["parts"], parts, strict=True):
            if isinstance(part, Media):
                media.append(part)
            kept.append({"mediaType": part.media_type, "attachment": len(media)} if isinstance(part, Media) else given)
        return {"parts": kept}
    if isinstance(value, dict):
        return {name: _without_media(item, media) for name, item in value.items()}
    return [_without_media(item, media) for item in value] if isinstance(value, list) else value


def _envelope(content: Json) -> tuple[Text | Media, ...]:
    parts = content.get("parts") if isinstance(content, dict) and len(content) == 1 else None
    native = [_native_part(part) for part in parts] if isinstance(parts, list) else []
    return tuple(part for part in native if part) if all(native) else ()


def _native_part(part: Json) -> Text | Media | None:
    match part:
        case {"text": str(text)}:
            return Text(text)
        case {"mediaType": str(media_type), "raw": str(raw)}:
            return Media(media_type, raw)
        case {"data": data}:
            return Text(to_json(data))
    return None
