"""The list of skills keeps to a size, and every skill can still be reached."""

import re

import pytest

from berry_tui.tools.skills import LISTING_CHARACTERS, Skill, found_skills, listing

SKILLS = {f"skill-{n:03}": Skill(f"skill-{n:03}", f"Handles topic{n}x. " + "More words. " * 22, "") for n in range(181)}


@pytest.mark.parametrize(("size", "names", "described"), [(10**6, 181, True), (3000, 181, False), (500, 29, False)])
def test_descriptions_give_way_before_names(size, names, described):
    text = listing(SKILLS, size)
    assert len(text) <= min(size, LISTING_CHARACTERS) and text.count("skill-") == names
    assert ("topic7x" in text, "`search`" in text) == (described, not described)


def test_a_few_skills_are_listed_whole_and_no_size_hides_the_way_to_the_rest():
    assert listing({"a": SKILLS["skill-001"]}).endswith(SKILLS["skill-001"].description.strip())
    assert listing({}) == "" and "`search`" in listing(SKILLS, 0)


def test_every_skill_is_found_by_its_words_or_by_paging():
    assert found_skills(SKILLS, "handles TOPIC180X").startswith("- skill-180:")
    assert "No skill" in found_skills(SKILLS, "absent")
    pages = [found_skills(SKILLS, "")]
    while more := re.search(r"`offset` (\d+)", pages[-1]):
        pages.append(found_skills(SKILLS, "", int(more[1])))
    assert re.findall(r"skill-\d+", "".join(pages)) == list(SKILLS)
