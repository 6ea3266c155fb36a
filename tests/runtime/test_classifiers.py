import pytest

from tests.support.model_server import Whole

WEATHER = {
    "oneOf": [{"const": {"coat": True}, "description": "It is cold."}, {"const": 0, "description": "It is warm."}]
}
PAIR = {
    "type": "object",
    "properties": {"wet": {"type": "boolean"}, "wind": {"enum": ["calm", "gale"]}},
    "required": ["wet", "wind"],
    "additionalProperties": False,
}
QUESTIONS = {
    "rain": {"type": "noul", "instructions": "Is it raining?"},
    "sky": {"type": "choice", "instructions": "Which sky?", "criteria": {"grey": None, "blue": "No clouds."}},
    "cold": {"type": "score", "instructions": "How cold?", "criteria": ["mild", "bitter"]},
}


def choice(label, *others):
    return {"type": "choice", "choice": label, "confidence": 1, "probabilities": {label: 1} | dict.fromkeys(others, 0)}


def system_one(berry, answers):
    server = berry.serve(lambda body: Whole({"answers": answers, "usage": {"input_tokens": 9, "output_tokens": 2}}))
    berry.home.config_file.write_text(
        f'[models]\nclassifier = "judge/one"\n[providers.judge]\napi = "system-one"\nbase_url = "{server.url}"'
    )
    return server


async def test_the_model_sees_the_descriptions_and_the_result_is_the_exact_const(berry):
    berry.routines(top={"classify": True, "output": WEATHER})
    berry.replies(top=[{"output": False}, {"output": {"coat": True}}])
    assert await berry.run("top") == {"coat": True}
    assert "It is warm." in berry.trace("model")[0]["instructions"]


async def test_one_possible_value_needs_no_request(berry):
    berry.routines(top={"classify": True, "output": {"const": [None]}})
    berry.replies()
    assert await berry.run("top") == [None]
    assert not berry.trace("model")


async def test_fixed_judgments_share_one_system_one_request(berry):
    berry.routines(top={"classify": True, "output": PAIR})
    server = system_one(berry, {"0": choice("true", "false"), "1": choice("gale", "calm")})
    assert await berry.run("top", "a storm") == {"wet": True, "wind": "gale"}
    assert [body["state"] for body in server.requests] == ["a storm"]


async def test_a_chat_model_answers_all_questions_at_once_and_is_held_to_the_criteria(berry):
    def answers(sky):
        return {"rain": {"noul": 0.9}, "sky": {"choice": sky, "confidence": 0.8}, "cold": {"level": 1, "confidence": 1}}

    berry.routines(top={"classify": True})
    berry.replies(top=[{"output": answers("green")}, {"output": answers("grey")}])
    result = await berry.run("top", {"state": "drizzle", "questions": QUESTIONS})
    assert (result["answers"]["sky"]["choice"], result["answers"]["cold"]["score"]) == ("grey", 1)
    assert result["metadata"] == {"model": "script/replies", "probabilities": "stated"}
    assert "green" in berry.told("top")[1]


async def test_questions_go_to_system_one_as_they_are(berry):
    berry.routines(top={"classify": True})
    server = system_one(berry, {"sky": choice("blue", "grey")})
    asked = {"state": {"clouds": 0}, "questions": {"sky": QUESTIONS["sky"]}}
    result = await berry.run("top", asked)
    assert server.requests == [{"model": "one", **asked}]
    assert result["usage"] == {"input_tokens": 9, "output_tokens": 2}
    assert result["metadata"] == {"model": "judge/one", "probabilities": "provider"}


@pytest.mark.parametrize("input", ["text", {"state": "x"}, {"state": "x", "questions": {"q": {"type": "essay"}}}])
async def test_malformed_questions_fail_before_inference(berry, input):
    berry.routines(top={"classify": True})
    berry.replies()
    assert (await berry.failure("top", input)).code == "invalid_input"
    assert not berry.trace("model")
