"""Dynamic classification: System One's questions and answers, and a smaller form of the answers for chat models."""

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, as_text, fields, to_json

MAX_QUESTIONS = 1000
MAX_CHOICES = 255
MAX_LEVELS = 10

# A list, because a grammar cannot hold a fraction within bounds and weak models answer 95 for 0.95.
_PROBABILITY = {"type": "number", "enum": [0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1]}


def check_questions(input: Json) -> None:
    """Refuse anything but `{state, questions}` in System One's shapes."""
    if fault := _input_fault(input):
        raise Failure("invalid_input", f"A classifier without `output` takes {{state, questions}}: {fault}.")


def _input_fault(input: Json) -> str:
    if not isinstance(input, dict) or input.keys() != {"state", "questions"}:
        return "give an object with exactly those two keys"
    if not isinstance(input["state"], str | dict | list):
        return "state must be text, an object or a list"
    questions = input["questions"]
    if not isinstance(questions, dict) or not 0 < len(questions) <= MAX_QUESTIONS:
        return f"questions must map 1 to {MAX_QUESTIONS} names to {{type, instructions, criteria}}"
    for name, question in questions.items():
        if fault := _question_fault(question):
            return f"the question {_quoted(name)} {fault}"
    return ""


def _question_fault(question: Json) -> str:
    if not isinstance(question, dict) or question.keys() - {"type", "instructions", "criteria"}:
        return "must be an object with no keys but type, instructions and criteria"
    criteria = question.get("criteria")
    match question.get("type"):
        case "noul":
            if criteria is not None and (not isinstance(criteria, dict) or criteria.keys() - {"true", "false"}):
                return 'may have only "true" and "false" as its criteria'
        case "choice":
            if not isinstance(criteria, dict) or not 0 < len(criteria) <= MAX_CHOICES:
                return f"needs criteria that map 1 to {MAX_CHOICES} labels to descriptions"
        case "score":
            if not isinstance(criteria, list) or not 0 < len(criteria) <= MAX_LEVELS:
                return f"needs criteria that list 1 to {MAX_LEVELS} levels, lowest first"
        case _:
            return "needs the type noul, choice or score"
    return ""


def describe_questions(questions: JsonObject) -> str:
    """The questions as a chat model is asked them."""
    lines = ["Answer each question about the user's message. Probabilities run from 0 to 1."]
    for name, question in questions.items():
        lines.append(f"\nQuestion {to_json(name)}: {as_text(question.get('instructions') or '')}".rstrip())
        if question["type"] == "noul":
            lines.append('Give "noul", the probability that the answer is yes.')
            options = [
                ("yes" if key == "true" else "no", text) for key, text in (question.get("criteria") or {}).items()
            ]
        elif question["type"] == "choice":
            lines.append('Give "choice", the label that fits best, and "confidence", the probability that it is right.')
            options = [(to_json(label), text) for label, text in question["criteria"].items()]
        else:
            lines.append('Give "level", the number that fits best, and "confidence", the probability that it is right.')
            options = [(str(level), text) for level, text in enumerate(question["criteria"])]
        lines += [f"- {label}" if text is None else f"- {label}: {as_text(text)}" for label, text in options]
    return "\n".join(lines)


def answer_schema(questions: JsonObject) -> JsonObject:
    """What a chat model's answer is constrained to. `read_answers` expands it."""
    return _closed({name: _closed(_answer_properties(question)) for name, question in questions.items()})


def _answer_properties(question: JsonObject) -> JsonObject:
    if question["type"] == "noul":
        return {"noul": _PROBABILITY}
    if question["type"] == "choice":
        return {"choice": {"type": "string", "enum": list(question["criteria"])}, "confidence": _PROBABILITY}
    return {"level": {"type": "integer", "enum": list(range(len(question["criteria"])))}, "confidence": _PROBABILITY}


def _closed(properties: JsonObject) -> JsonObject:
    return fields(list(properties), **properties)


def read_answers(questions: JsonObject, value: Json) -> JsonObject:
    """System One's answers, from answers in that form or in the form of `answer_schema`."""
    if not isinstance(value, dict) or value.keys() != questions.keys():
        given = list(value) if isinstance(value, dict) else value
        raise Failure(
            "invalid_output",
            f"Give an object with one answer for each of {to_json(list(questions))}, not {_quoted(given)}.",
        )
    answers = {}
    for name, question in questions.items():
        try:
            answers[name] = _read_answer(question, value[name])
        except ValueError as error:
            raise Failure("invalid_output", f"The answer to {_quoted(name)} is not valid: {error}.") from None
    return answers


def _read_answer(question: JsonObject, answer: Json) -> JsonObject:
    kind = question["type"]
    if not isinstance(answer, dict):
        raise ValueError(f"{_quoted(answer)} is not an object with {' and '.join(_answer_properties(question))}")
    if answer.get("type", kind) != kind:
        raise ValueError(f"its type is {_quoted(answer['type'])}, and the question's is {kind}")
    if kind == "noul":
        return {"type": kind, "noul": _within(answer.get("noul"), "noul", 1)}
    return (_read_choice if kind == "choice" else _read_score)(question["criteria"], answer)


def _read_choice(criteria: JsonObject, answer: JsonObject) -> JsonObject:
    labels, choice = list(criteria), answer.get("choice")
    if choice not in labels:
        raise ValueError(f"the choice {_quoted(choice)} is not one of {to_json(labels)}")
    probabilities = _given_probabilities(answer, labels)
    confidence = _within(answer.get("confidence", probabilities[choice] if probabilities else 1), "confidence", 1)
    probabilities = probabilities or _spread(labels, choice, confidence, [label for label in labels if label != choice])
    return {"type": "choice", "choice": choice, "confidence": confidence, "probabilities": probabilities}


def _read_score(criteria: list[Json], answer: JsonObject) -> JsonObject:
    levels = [str(level) for level in range(len(criteria))]
    confidence = _within(answer.get("confidence", 1), "confidence", 1)
    if "score" in answer:
        score = _within(answer["score"], "score", len(levels) - 1)
        between = {level: round(max(0, 1 - abs(int(level) - score)), 6) for level in levels}
        probabilities = _given_probabilities(answer, levels) or between
    else:
        chosen = _within(answer.get("level"), "level", len(levels) - 1)
        if chosen % 1:
            raise ValueError(f"the level {chosen} is not a whole number")
        neighbours = [level for level in levels if abs(int(level) - chosen) == 1]
        probabilities = _spread(levels, levels[int(chosen)], confidence, neighbours)
        score = round(sum(int(level) * share for level, share in probabilities.items()), 6)
    legend = dict(zip(levels, criteria, strict=True))
    return {"type": "score", "score": score, "confidence": confidence, "legend": legend, "probabilities": probabilities}


def _given_probabilities(answer: JsonObject, labels: list[str]) -> dict[str, float] | None:
    given = answer.get("probabilities")
    if not given:
        return None
    if not isinstance(given, dict) or given.keys() - set(labels):
        raise ValueError(f"the probabilities {_quoted(given)} are not keyed by {to_json(labels)}")
    return {label: _within(given.get(label, 0), "probability", 1) for label in labels}


def _spread(labels: list[str], chosen: str, confidence: float, rivals: list[str]) -> dict[str, float]:
    """`confidence` for the chosen label and the rest shared among its rivals, none of which may outrank it."""
    share = max(confidence, 1 / (len(rivals) + 1))
    shares = {rival: (1 - share) / len(rivals) for rival in rivals} | {chosen: share}
    return {label: round(shares.get(label, 0), 6) for label in labels}


def _within(value: Json, name: str, highest: int) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= highest:
        raise ValueError(f"the {name} {_quoted(value)} is not a number from 0 to {highest}")
    return value


def _quoted(value: Json) -> str:
    return one_line(to_json(value), 120)
