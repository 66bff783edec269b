"""A task as words, and how near a word is to a part of a label."""

import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from nooa_nb.prompts import prompt_data

_WORD = re.compile(
    r"""(?<!\w)(?P<mark>['"`])(?P<quoted>.+?)(?P=mark)(?!\w)
    |(?P<date>\d{4}-\d\d-\d\d)
    |(?P<number>(?<![\w)])-?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?(?=(st|nd|rd|th|x)?\b)|(?<!\w)\.\d+)
    |(?P<ending>(?<=\w)'(s|t|d|re|ve)\b|(?<=\d)(st|nd|rd|th)\b)
    |\w+(\.\w\w+|(?<=\d)\.\d)*|[<>!=]=|[-+*/%<>=~²(),.?:;!]""",
    re.VERBOSE,
)
_STRAIGHT = str.maketrans("‘’“”−×", "''\"\"-*")
_SUFFIX = re.compile(r"(?<=...)(ings?|ed|ers?|ions?|ie[sd]|ial|al|ians?|ans?|y|e?s|e|a)$")


@dataclass(frozen=True)
class Word:
    """`text` is in lower case. An `implied` word was not typed: "oldest" implies "age"."""

    text: str
    typed: str = ""
    start: int = -1
    kind: str = "plain"  # or quoted, new, date, number, implied

    @property
    def end(self) -> int:
        return self.start + len(self.typed)

    @property
    def is_common(self) -> bool:
        text = singular(self.text)
        return text in word_set("linking") or text in word_set("operations")


@cache
def word_set(name: str) -> frozenset[str]:
    return frozenset(map(singular, prompt_data("draft_words")[name].split()))


def plainly(task: str) -> str:
    """Quotations stay as they were typed."""
    parts = re.split(r"""((?<!\w)(?:'.+?'|".+?"|`.+?`)(?!\w))""", task.translate(_STRAIGHT))
    for saying, plain in prompt_data("draft_words")["sayings"].items():
        parts[::2] = (re.sub(rf"(?i)\b({saying})\b", plain, part) for part in parts[::2])
    return "".join(parts)


def words_in(task: str) -> list[Word]:
    data = prompt_data("draft_words")
    forms = [form for sign, form in data["new_names"].items() if re.search(sign, task)]
    new_names = {found.start("name") for form in forms for found in re.finditer(form, task)}
    words: list[Word] = []
    for found in _WORD.finditer(task):
        typed, start = found[0], found.start()
        text = typed.lower()
        if found["quoted"]:
            words.append(Word(found["quoted"].lower(), found["quoted"], start + 1, "quoted"))
        elif start in new_names:
            words.append(Word(text, typed, start, "new"))
        elif found["date"]:
            words.append(Word(text, typed, start, "date"))
        elif number := found["number"] or data["numbers"].get(text):
            words.append(Word(str(number).replace(",", ""), typed, start, "number"))
        elif text == "'t":
            words[-1:] = [Word("not")]
        elif text in data["signs"]:
            if text != "-" or task[start - 1 : start + 2] == " - ":
                words += [Word(word, typed, start) for word in data["signs"][text].split()]
        elif not found["ending"]:
            words += _spelled_out(Word(text, typed, start))
    return words


def _spelled_out(word: Word) -> list[Word]:
    """An adjective of degree, as a direction and what it measures."""
    stem, ending = re.findall(r"(.*?)(est|er|)$", word.text)[0]
    for measure, adjectives in prompt_data("draft_words")["degrees"].items():
        for direction, stems in zip(("high", "low"), adjectives.split("|"), strict=False):
            if ending and stem in stems.split():
                degree = replace(word, text=direction + ending)
                implied = replace(word, text=measure, kind="implied")
                return [degree, implied] if ending == "est" else [implied, degree]
    if found := re.fullmatch(r"un(\w{3,}ed)", word.text):
        return [replace(word, text="not"), replace(word, text=found[1])]
    if found := re.fullmatch(r"(.{3,}?)l?iest", word.text):  # snowiest, deadliest
        return [replace(word, text="highest"), replace(word, text=found[1], kind="implied")]
    return [word]


def parts_of(label: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", label)
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower().replace("(s)", ""))


def letters_of(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def singular(word: str) -> str:
    if word in ("wives", "lives"):
        return f"{word[:2]}fe"
    if word.endswith("ies") and len(word) > 4:
        return f"{word[:-3]}y"
    is_plural = word.endswith("s") and not word.endswith("ss") and (len(word) > 3 or word == "ids")
    return word[:-1] if is_plural else word


def root(word: str) -> str:
    return re.sub(r"(.)\1$", r"\1", _SUFFIX.sub("", word))


@lru_cache(maxsize=50_000)
def likeness(word: str, part: str) -> float:
    """1 for the same word, less for another form, an abbreviation or a synonym, else 0."""
    word, part = singular(word), singular(part)
    if word == part:
        return 1
    if re.fullmatch(r"(19|20)\d\d", word) and word[2:] == part:
        return 0.9
    if not (word.isalpha() and part.isalpha()) or min(len(word), len(part)) < 2:
        return 0
    if word == "date":  # or it would be taken for `dat` and `data`
        return 0.5 * part.endswith(word)
    if root(word) == root(part):
        return 0.85
    if any(word in group and part in group for group in _synonyms()):
        return 0.55
    if word in word_set("linking") or part in word_set("linking"):
        return 0
    if len(part) > 2 and word.startswith(part):
        return 0.7 if len(part) > 3 else 0.6
    if len(word) > 3 and (part.startswith(root(word)) or part.endswith(word)):
        return 0.5 if len(root(word)) > 3 else 0
    if len(word) > 5 and len(part) > 5 and word[:4] == part[:4]:
        return 0.3
    is_skeleton = not re.search("[aeiou]", part[1:]) and re.match(".*".join(part), word)
    return (0.55 if len(part) > 2 else 0.4) if is_skeleton else 0


def abbreviates(letters: str, words: list[str]) -> bool:
    """As `dob`, `sqft` and `airdate` do."""
    pattern = "".join(word[0] + "".join(f"{c}?" for c in word[1:]) for word in words)
    return all(map(str.isalnum, words)) and re.fullmatch(pattern, letters) is not None


@cache
def _synonyms() -> list[frozenset[str]]:
    return [frozenset(map(singular, g.split())) for g in prompt_data("draft_words")["synonyms"]]
