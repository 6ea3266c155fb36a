"""What the words of a request say about the files that it concerns. Nothing here touches the disk."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from berry_tui.base.patterns import lazy_pattern

MOST_CLUES = 8
MOST_NAMESAKES = 3
"""A word that is in the names of more files than this tells nothing."""

_TOKEN = lazy_pattern(r"[\w./-]*\w")
_QUOTED = lazy_pattern(r"""(?<!\w)([`"'])([^\n`"']{2,60})\1(?!\w)""")
_CODE = lazy_pattern(r"\b(?:[^\W_]+_\w+|[a-z]+[A-Z]\w*|[A-Z][a-z]+[A-Z]\w*|\w{2,}(?=\()|\d+(?:\.\d+)+|\d{3,})\b")
_RENAMED = lazy_pattern(r"\b(\w+)`?(?:\(\))? (?:in [\w./-]+ )?(?:to|with|into) ")
_RENAMING = lazy_pattern(r"\b(?:rename|replace)\b", re.IGNORECASE)
_WORD = lazy_pattern(r"[^\W\d_]{4,}")
_ENDING = lazy_pattern(r"(?<=.{4})(?:ing|ed|es|s)$")
_IMPORT = lazy_pattern(r"^\s*(?:import|from|use|source|#include)\b.*|\brequire\b.*", re.MULTILINE)
_QUESTION = lazy_pattern(
    r"\s*(?:which|where|who|why|when|(?:what|how)(?! about| if))\b(?:(?![.?!]\s).)*\?\s*", re.IGNORECASE
)
_TEST = lazy_pattern(r"(?:^|/)(?:tests?/|test_|tests?\.)|[._](?:test|spec)\.\w+$")
_FAILING = lazy_pattern(r"\b(?:fail\w*|pass(?:es|ing)?|green)\b", re.IGNORECASE)
_SPARING = lazy_pattern(r"\b(?:not|don.t|without|leave|keep|only|like|as in|for|so that|from)\b", re.IGNORECASE)
_COMMON = frozenset(
    {
        *("about", "also", "change", "code", "does", "each", "every", "file", "files", "find", "from", "have"),
        *("hello", "here", "into", "just", "like", "make", "more", "only", "please", "should", "some", "tell"),
        *("than", "thanks", "that", "their", "them", "then", "there", "they", "this", "what", "when", "where"),
        *("which", "will", "with", "without", "word", "would", "your"),
    }
)


class Clues:
    def __init__(self, request: str, paths: Sequence[str]) -> None:
        self._paths = paths
        tokens = {token.removeprefix("./").lower() for token in _TOKEN.findall(request)}
        self.named = [path for path in paths if {path.lower(), path.rpartition("/")[2].lower()} & tokens]
        """The files that it names."""
        renamed = _RENAMED.findall(request)[:1] if _RENAMING.search(request) else []
        for path in self.named:
            request = re.sub(rf"[\w./-]*{re.escape(path.rpartition('/')[2])}", " ", request, flags=re.IGNORECASE)
        terms = [*renamed, *_CODE.findall(request), *(quoted for _, quoted in _QUOTED.findall(request))]
        self.terms = list(dict.fromkeys(terms))[:MOST_CLUES]
        """What looks like a piece of code: names, figures and quotations."""
        words = (word for word in _WORD.findall(request.lower()) if word not in _COMMON)
        self.words = list(dict.fromkeys(_ENDING.sub("", word) for word in words))[: 2 * MOST_CLUES]
        """The stems of its less common words."""

    def likeliest(self, lines: Iterable[tuple[str, str]]) -> list[str]:
        """The files that have the most of its words, in their names or in `lines`, each of which has its path."""
        held = {(path, word) for path, text in lines for word in self.words if word in text.lower()}
        for word in self.words:
            namesakes = [path for path in self._paths if word in path.rpartition("/")[2].lower()]
            held |= {(path, word) for path in namesakes if len(namesakes) <= MOST_NAMESAKES}
        counts = Counter(path for path, _ in held)
        most = max(counts.values(), default=1)
        return [path for path in self._paths if counts[path] == most]

    def imported_by(self, text: str) -> list[str]:
        names = set(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))
        return [path for path in self._paths if PurePosixPath(path).stem in names]


def is_question(request: str) -> bool:
    """Whether it only asks for a fact, as "Can you fix this?" does not."""
    return bool(_QUESTION.fullmatch(request))


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def speaks_of_failure(request: str) -> bool:
    return bool(_FAILING.search(request))


def spares(request: str) -> bool:
    """Whether it may name a file only as one to leave alone, or to go by."""
    return bool(_SPARING.search(request))


def pattern_of(term: str) -> str:
    """A regular expression, for Python and ripgrep alike, that finds a term but not as part of a longer word."""
    edges = [r"\b" if re.match(r"\w", edge) else "" for edge in (term[0], term[-1])]
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", term).join(edges)
