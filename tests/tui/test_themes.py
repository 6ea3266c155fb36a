import pytest

from berry_tui.base.failure import Failure
from berry_tui.tui.themes import load_theme


def test_a_colour_without_quotes_is_told_to_have_them(home):
    home.themes.mkdir(parents=True)
    (home.themes / "mine.yaml").write_text("colors:\n  primary: #7aa2f7\n")
    with pytest.raises(Failure, match=r"primary is empty\. Write it in quotes"):
        load_theme(home, "mine")
