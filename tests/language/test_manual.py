import re
from pathlib import Path

from berry_tui.base.limits import DEFAULT_LIMITS
from berry_tui.language.frontmatter import frontmatter_schema

MANUAL = (Path(__file__).parents[2] / "docs/language.md").read_text()


def rows(heading):
    section = MANUAL.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"^\| (`.*?) \| (.*?) \|", section, re.MULTILINE)


def keys(definition, prefix=""):
    for name, inner in definition.get("properties", {}).items():
        yield prefix + name
        yield from keys(inner, f"{prefix}{name}.")
    for inner in [*definition.get("anyOf", ()), definition.get("items"), definition.get("additionalProperties")]:
        if isinstance(inner, dict):
            yield from keys(inner, prefix)


def test_the_examples_build(folder):
    examples = re.findall(r"```markdown\n(---\nname: (\w+)\n.*?)```", MANUAL, re.DOTALL)
    for text, name in examples:
        folder.write(f"{name}.md", text)
    folder.write("plugin.json", re.search(r"```json\n(.*?)```", MANUAL, re.DOTALL)[1])
    assert len(folder.build().routines) == MANUAL.count("```markdown")
    assert folder.build().warnings == []


def test_the_key_table_lists_every_key():
    listed = [key for cell, _ in rows("Keys") for key in re.findall(r"`(.*?)`", cell)]
    assert sorted(listed) == sorted(keys(frontmatter_schema()))


def test_the_budget_table_is_current():
    assert {name.strip("`"): int(amount.replace(",", "")) for name, amount in rows("Budgets")} == DEFAULT_LIMITS
    assert list(frontmatter_schema()["properties"]["limits"]["properties"]) == [*DEFAULT_LIMITS, "cost_per_day"]
