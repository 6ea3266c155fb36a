from pathlib import Path

import pytest

from tests.support.harness import run_command

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("folder", sorted((DOCS / "recipes").iterdir()), ids=lambda folder: folder.name)
def test_a_recipe_is_short_is_in_the_manual_and_passes_its_cases(folder):
    sources = [file for file in folder.iterdir() if file.suffix in (".md", ".py")]
    assert sum(len(file.read_text().splitlines()) for file in sources) < 60
    page = (DOCS / "recipes.md").read_text()
    assert all(f"(recipes/{folder.name}/{file.name})" in page for file in sources)
    done = run_command("test", folder)
    assert done.returncode == 0, done.stdout + done.stderr
