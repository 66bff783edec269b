"""Whether a draft leaves out part of its task. The model would copy it, and answer wrongly."""

import re

from nooa_nb.models.local.columns import UNKNOWN, Column, Table
from nooa_nb.models.local.conditions import MONTHS, NUMBER, Condition

# Words of a task, and what the code must then hold. No recipe heeds the words that go with _NEVER.
_NEVER = "(?!)"
_CALLS_FOR = {
    r"not|never|neither|same|except|excluding|\w+n't": "~",
    "(?<!name )(?<!list )(each|every)|per": r"groupby|value_counts|boxplot",
    "missing|null|nan|blank|empty": r"isna|dropna|omit",
    "distinct|unique": "nunique",
    "descending|decreasing": "ascending=False|nlargest",
    "p.?values?": "pvalue",
    "median": "median",
    "mean|average": "mean|ttest|oneway",
    "(the|in) total|sum": r"sum|len\(|value_counts",
    "percent|percentage": "100",
    "share|fraction|proportion|ratio": r" / |\)\.mean",
    "vs|versus|compared?": r" [-/] |groupby|stats\.|scatter|corr",
    "standard error|confidence|skew|skewness|kurtosis|pie|line (chart|plot)": _NEVER,
    "large|small|big|high|low|cheap|expensive|young|recent": r" [<>]|max|min|nlargest|nsmallest",
    "wom[ae]n|m[ae]n|(fe)?males?": r"==|contains|groupby",
    r"(second|third|fourth|fifth|2nd|3rd|\dth|next)[- ](\w+est|most|least)": _NEVER,
    "weighted|geometric|harmonic|trimmed|rolling|moving|cumulative|running|absolute": _NEVER,
    "kendall|log|logarithm|logistic|population (standard|variance)|(one|1).(sided|tailed)": _NEVER,
    r"week(end|day)s?|(mon|tues|wednes|thurs|fri|satur|sun)days?|quarter|q[1-4]|half": _NEVER,
    r"daily|weekly|monthly|yearly|(last|this|past) (week|month|year)|yesterday|today": "groupby",
    r"multiplied|divided|plus|minus|(?<!many )(?<!of )(?<!\d )times(?! as| more)": r" [-+*/] ",
    r"no missing|and (also|then|how|what|which|who)|as well as": _NEVER,
    r"(mean|average|median|total|sum|min\w*|max\w*|\w+est),? and (the )?"
    r"(mean|average|median|total|sum|min\w*|max\w*|\w+est|standard)": " - ",
}
_CHANGE_WORDS = frozenset(
    """a above all an and any are ascending at below between by change column columns contain contains
    convert data date dates datetime delete descending drop duplicate duplicated duplicates entries
    exceeds except filter from greater has have higher in into is it keep least less lower missing
    more most nan no not null of on only onward onwards
    or out over parse records remove row rows sort table than that
    the to turn under up value values was were where which whose with without""".split()
)
_METHODS = "anova chi i iqr mann nan pearson r r2 shapiro spearman t u welch whitney wilk".split()
_WORD = r"[^\W_]+"
_NAME = rf"(?<=[^.?!:] ){_WORD}|(?<= ['\"]){_WORD}"
_NO_AMOUNT = r"at least 1 missing|\b[12].(sample|way|side|tail)|(of|from) 1 (day|month|year)"


def leaves_out(draft: str, task: str, table: Table, conditions: list[Condition]) -> bool:
    # The column `miles_per_gallon` and the value 'Second half' ask for nothing.
    used = {word for column in table.named if column.label in draft for word in column.words}
    used |= {"per" for word in used if word.startswith("per")}
    used |= set(re.findall(_WORD, " ".join([table.name.lower(), *(c.said for c in conditions)])))
    used |= {month for n, month in enumerate(MONTHS) if re.search(rf"month == {n}\b", draft)}
    rest = re.sub(_WORD, lambda word: "" if word[0] in used else word[0], task)
    words = {word for word in re.findall(r"[^\W\d_]+", rest) if word.removesuffix("s") not in used}
    changes_table = re.match(rf"{table.name}(\[.*\])? = ", draft)
    return (
        any(condition.code not in draft for condition in conditions)
        or any(c.label not in draft for c in table.named if _is_needed(c, task, table, draft))
        or any(
            re.search(rf"\b({asking})\b", rest) and not re.search(code, draft)
            for asking, code in _CALLS_FOR.items()
        )
        or not _numbers(re.sub(_NO_AMOUNT, "", rest)) <= _numbers(draft)
        or re.fullmatch(r"(is|are|was|were|does|do|did) [^?]*\??", task) is not None
        or not words.isdisjoint(set(MONTHS) - {"may"})
        or bool(changes_table and words - _CHANGE_WORDS)
    )


def lacks_a_name(draft: str, as_typed: str) -> bool:
    """A word in capitals or quotes is most often a value, and not every value has been found."""
    known = re.findall(_WORD, f"{draft} {re.sub('(?=[A-Z])', ' ', draft)}".lower())
    stems = tuple(word for word in known if len(word) > 3)  # Europe is named by "European"
    return any(
        not name.startswith(stems) and name not in (*known, *_METHODS, *MONTHS)
        for found in re.finditer(_NAME, as_typed)
        if (name := found[0].lower()) != found[0] or as_typed[found.start() - 1] != " "
    )


def _numbers(text: str) -> set[str]:
    return {number.replace(",", "") for number in re.findall(NUMBER, text)}


def _is_needed(column: Column, task: str, table: Table, draft: str) -> bool:
    """The name of a column often only says what a row is: `which song`, `in how many years`."""
    name = ".".join(column.words)
    is_counted = "[" in draft and f"how many {name}s" in task
    names_rows = name == table.name.lower() or is_counted or f"from 1 {name} to" in task
    is_whole = re.search(rf"\b{name}s?\b", task) and not names_rows
    return bool(is_whole) and (column.is_number or column.has_few_values) and UNKNOWN not in draft
