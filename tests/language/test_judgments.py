from berry_tui.language.judgments import Alternative, Judgment, assemble, describe, judgments


def test_one_judgment_with_values_of_any_type():
    schema = {
        "description": "How hard?",
        "oneOf": [{"const": {"effort": "low"}, "description": "Easy."}, {"enum": [2]}],
    }
    found = judgments(schema)
    assert found == (Judgment("", "How hard?", (Alternative({"effort": "low"}, "Easy."), Alternative(2, ""))),)
    assert assemble(found, [2]) == 2
    assert describe(found) == 'How hard?\nChoose one of:\n- {"effort":"low"}: Easy.\n- 2'


def test_an_object_is_several_judgments():
    found = judgments({"properties": {"late": {"type": "boolean"}, "from": {"const": {"$ref": "berry://a@1"}}}})
    assert [[choice.value for choice in each.alternatives] for each in found] == [
        [True, False],
        [{"$ref": "berry://a@1"}],
    ]
    assert assemble(found, [False, 1]) == {"late": False, "from": 1}
    assert describe(found).startswith('For "late", choose one of:\n- true\n- false\n\n')
