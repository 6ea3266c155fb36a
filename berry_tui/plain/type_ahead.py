"""Keys that were typed while no prompt was there to take them."""

import termios

from prompt_toolkit.input import Input
from prompt_toolkit.input.typeahead import clear_typeahead, get_typeahead, store_typeahead
from prompt_toolkit.keys import Keys


def has_type_ahead(keyboard: Input) -> bool:
    """The keys are left for the next prompt."""
    with keyboard.raw_mode():  # Or the terminal would hold back a line that is not finished.
        keys = [key for key in (*get_typeahead(keyboard), *keyboard.read_keys()) if key.key != Keys.CPRResponse]
    store_typeahead(keyboard, keys)
    return bool(keys)


def discard_type_ahead(keyboard: Input) -> None:
    clear_typeahead(keyboard)
    termios.tcflush(keyboard.fileno(), termios.TCIFLUSH)
