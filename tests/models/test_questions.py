import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.models.questions import answer_schema, check_questions, describe_questions, read_answers
from tests.support.model_server import Whole

QUESTIONS = {
    "urgent": {"type": "noul", "criteria": {"true": "Needs action today"}},
    "button": {
        "type": "choice",
        "instructions": "Which button",
        "criteria": {"b7": "Log out", "b8": None, "b9": "Save"},
    },
    "anger": {"type": "score", "criteria": ["calm", "cross", "furious"]},
}
STATED = {
    "urgent": {"noul": 0.9},
    "button": {"choice": "b7", "confidence": 0.8},
    "anger": {"level": 2, "confidence": 0.7},
}


def test_the_prompt_holds_every_criterion():
    check_questions({"state": "text", "questions": QUESTIONS})
    prompt = describe_questions(QUESTIONS)
    for line in ("- yes: Needs action today", "Which button", '- "b7": Log out', '- "b8"\n', "- 2: furious"):
        assert line in prompt


def test_stated_answers_become_system_one_answers():
    jsonschema.validate(STATED, answer_schema(QUESTIONS))
    answers = read_answers(QUESTIONS, STATED)
    assert answers["urgent"] == {"type": "noul", "noul": 0.9}
    assert answers["button"]["probabilities"] == {"b7": 0.8, "b8": 0.1, "b9": 0.1}
    assert answers["anger"] == {
        "type": "score",
        "score": 1.7,
        "confidence": 0.7,
        "legend": {"0": "calm", "1": "cross", "2": "furious"},
        "probabilities": {"0": 0, "1": 0.3, "2": 0.7},
    }


@given(st.sampled_from(["b7", "b8", "b9"]), st.integers(0, 2), st.floats(0, 1))
def test_probabilities_add_up_and_full_answers_read_as_themselves(choice, level, confidence):
    stated = {
        "button": {"choice": choice, "confidence": confidence},
        "anger": {"level": level, "confidence": confidence},
    }
    answers = read_answers(QUESTIONS, STATED | stated)
    for name, chosen in (("button", choice), ("anger", str(level))):
        shares = answers[name]["probabilities"]
        assert sum(shares.values()) == pytest.approx(1, abs=1e-5)
        assert shares[chosen] == max(shares.values())
    assert read_answers(QUESTIONS, answers) == answers


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"button": {"choice": "b1"}}, '"b1" is not one of ["b7","b8","b9"]'),
        ({"button": {"choice": "b7", "probabilities": {"b1": 1}}}, '{"b1":1}'),
        ({"button": "b7"}, "choice and confidence"),
        ({"urgent": {"noul": 95}}, "95 is not a number from 0 to 1"),
        ({"anger": {"level": 3}}, "from 0 to 2"),
        ({"anger": {"type": "noul", "noul": 1}}, "the question's is score"),
        ({"extra": {}}, "extra"),
    ],
)
def test_an_answer_outside_the_criteria_is_quoted(change, says):
    with pytest.raises(Failure) as caught:
        read_answers(QUESTIONS, STATED | change)
    assert (caught.value.code, says in caught.value.message) == ("invalid_output", True)


@pytest.mark.parametrize(
    "input",
    [
        "text",
        {"state": 1, "questions": QUESTIONS},
        {"state": "", "questions": {}},
        {"state": "", "questions": {"a": {"type": "box"}}},
        {"state": "", "questions": {"a": {"type": "choice", "criteria": ["x"]}}},
        {"state": "", "questions": {"a": {"type": "choice", "criteria": dict.fromkeys(map(str, range(256)))}}},
        {"state": "", "questions": {"a": {"type": "score", "criteria": ["x"] * 11}}},
    ],
)
def test_other_input_is_refused(input):
    with pytest.raises(Failure) as caught:
        check_questions(input)
    assert caught.value.code == "invalid_input"


async def test_a_system_one_server_is_asked_the_questions(server, catalog, ask):
    answers = read_answers(QUESTIONS, STATED)
    server.respond = lambda body: Whole({"answers": answers, "usage": {"input_tokens": 7, "output_tokens": 1}})
    config = f"[models]\nclassifier = 'one/jev'\n[providers.one]\napi = 'system-one'\nbase_url = '{server.url}'"
    judge = await catalog(config).select(ModelNeed(operation="classification"))
    reply = await ask(judge, questions={"state": "Let me out", "questions": QUESTIONS})
    assert server.requests == [{"model": "jev", "state": "Let me out", "questions": QUESTIONS}]
    assert (json.loads(reply.text), reply.usage.input_tokens) == (answers, 7)
    with pytest.raises(Failure, match="only classifies"):
        await catalog().select(ModelNeed(provider="one", id="jev"))
