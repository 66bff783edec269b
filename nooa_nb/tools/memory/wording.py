"""What embeddings miss: the exact words of a text, and the details that tell two facts apart."""

import re

_WORD = re.compile(r"[^\W_]+")
_TOKEN = re.compile(r"\w+(?:[.,'’]\w+)*|\S")
_CLAUSE_END = re.compile(r"(?<=\w)[.,!?;:](?!\S)")  # elsewhere they count: `!=`, `.5`, `sep=";"`
_ARTICLES = frozenset(("a", "an", "the"))
_NEGATION = re.compile(r"no|not|never|none|nor|without|cannot|\w+n['’]t")
_MOST_KEYWORDS = 32
_COMMON = _ARTICLES | frozenset(
    """about all and any are as at be by can did do does for from had has have how i if in is it its
    me my of on or our s should so t task than that their them then there they this to us was we
    were what when where which who why will with you your""".split()
)


def keywords(text: str) -> list[str]:
    words = dict.fromkeys(_WORD.findall(text.lower()))
    return [word for word in words if word not in _COMMON][:_MOST_KEYWORDS]


def gist(text: str) -> str:
    """Equal for texts that differ only in spacing, marks that end a clause, and the first case."""
    text = _CLAUSE_END.sub("", text.strip())
    return " ".join(_TOKEN.findall(text[:1].lower() + text[1:]))


def says_all_of(text: str, other: str) -> bool:
    """Whether `text` has the words of `other`, in their order."""
    words = iter(gist(text).lower().split())
    return all(word in words for word in gist(other).lower().split() if word not in _ARTICLES)


def details(text: str) -> tuple[str, ...]:
    """Numbers, signs, names and negations, in order. Texts that differ in these are never merged."""
    return tuple(
        "not" if _NEGATION.fullmatch(token.lower()) else token
        for token in gist(text).split()
        if _NEGATION.fullmatch(token.lower()) or not (token.isalpha() and token.islower())
    )
