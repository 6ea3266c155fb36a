"""Seeded text with the word frequencies of a language, so that no store or index gets it cheaply."""

import random
from functools import cache
from itertools import accumulate

_WORDS = 20_000


@cache
def vocabulary() -> list[str]:
    """Commonest first. No word holds a q, which markers do."""
    chance = random.Random(0)
    syllables = [consonant + vowel for consonant in "bcdfghklmnprstvw" for vowel in "aeiou"]
    return ["".join(chance.choices(syllables, k=1 + len(str(rank)) // 2 + rank % 2)) for rank in range(_WORDS)]


@cache
def _weights() -> list[float]:
    return list(accumulate(1 / rank for rank in range(1, _WORDS + 1)))


def prose(chance: random.Random, characters: int) -> str:
    """One line of exactly this length."""
    text = ""
    while len(text) < characters:
        text += " ".join(chance.choices(vocabulary(), cum_weights=_weights(), k=characters // 5 + 1)) + " "
    return text[: characters - 1] + "."
