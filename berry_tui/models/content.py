"""Values as the parts of a message."""

from berry_tui.base.values import Json, to_json
from berry_tui.models.connection import Media, Text


def native_parts(content: Json) -> tuple[Text | Media, ...]:
    """The parts of a value of the form `{parts: […]}`. Any other value has none."""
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
