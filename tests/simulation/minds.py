"""What a simulated model thinks with. A mind is a function from its messages to text or a list of (tool, input)."""

import json
from hashlib import sha256

from berry_tui.models.connection import Text, ToolResult


def digest(*values):
    return sha256(json.dumps(values).encode()).hexdigest()[:8]


def parts_in(messages, kind):
    return [part for message in messages for part in message.parts if isinstance(part, kind)]


def texts_in(messages):
    return [part.text for part in parts_in([one for one in messages if one.role == "user"], Text)]


def results_in(messages):
    return [result.error or result.value for result in parts_in(messages, ToolResult)]
