"""A first draft of the code for an English task on a table, which the model follows or changes.

The task fills slots with pieces of code, and the first recipe that fits is written out with them.
"""

import re

from nooa_nb.models.local.columns import UNKNOWN, Column, Table, tables_in
from nooa_nb.models.local.conditions import NUMBER, OR_LESS, OR_MORE, Condition, conditions_in
from nooa_nb.models.local.omissions import lacks_a_name, leaves_out
from nooa_nb.prompts import prompt_data

_COUNTING = "zero one two three four five six seven eight nine ten".split()
_SUMMARIES = {
    "standard deviation": "std",
    "variance": "var",
    "median": "median",
    "mean|average": "mean",
    "total|sum|altogether|overall|combined": "sum",
}
_ENDS = {
    "least|fewest|min|minimum|less|fewer|worst"
    "|(low|small|short|light|cheap|young|earli|cold|slow|dri|narrow|weak)(est|er)": "min",
    r"most|max|maximum|peak|top|more|best"
    r"|(?!interest|forest|request|harvest|\w*west|contest|protest|arrest)\w{3,}est": "max",
}
_WANTS_A_LABEL = "who|which(?! (year|month|hour))|name"


def draft_for(as_typed: str, context: str) -> str:
    """Nothing if no recipe fits. What the task leaves open is written as UNKNOWN."""
    task = re.sub(
        rf"\b({'|'.join(_COUNTING)})\b(?![- ](sample|way|side|tail))",
        lambda word: str(_COUNTING.index(word[1])),
        as_typed.lower(),
    )
    table, *others = tables_in(context, task)
    conditions = conditions_in(task, table, context)
    slots = {"T": table.name, "U": [*others, table][0].name}
    slots |= _rows(task, table, conditions) | _operands(task, table, conditions)
    slots |= _operation(task, table, conditions)
    fitting = (
        recipe.get("code", "")
        for recipe in prompt_data("recipes")
        if re.search(recipe.get("when", ""), task)
        and slots.keys() >= set(recipe.get("has", "").split())
        and slots.keys().isdisjoint(recipe.get("lacks", "").split())
    )
    filled = {"SUMMARY": "mean", "END": "max", "N": UNKNOWN} | slots
    draft = re.sub(
        r"[A-Z]+(?![a-z])", lambda slot: filled.get(slot[0], repr(UNKNOWN)), next(fitting, "")
    )
    is_partial = leaves_out(draft, task, table, conditions) or lacks_a_name(draft, as_typed)
    return "" if is_partial else draft


def _rows(task: str, table: Table, conditions: list[Condition]) -> dict[str, str]:
    """Two values of one column are things to compare; all other conditions hold together."""
    common, slots = [condition.code for condition in conditions], {}
    for label in dict.fromkeys(condition.label for condition in conditions):
        pair = [c.code for c in conditions if c.label == label and c.picks_one_value]
        if len(pair) > 2:
            common = [code for code in common if code not in pair]
            common.append(" | ".join(f"({code})" for code in pair))
        elif len(pair) == 2 and re.search(
            r"\b(or|and|than|against|versus|vs|to|after|before)\b", task
        ):
            rest = [code for code in common if code not in pair]
            slots = {"A": table.where([*rest, pair[0]]), "B": table.where([*rest, pair[1]])}
            slots["PAIRED"], common = label, [*rest, f"({pair[0]}) | ({pair[1]})"]
            break
    # "Not a or b" and "a and b or c" can each be read in two ways.
    exact = [
        c.label for c in conditions if c.code in common and " == " in c.code and "~" not in c.code
    ]
    denied = {c.label for c in conditions if c.code.startswith("~")}
    if len(set(exact)) < len(exact) or denied & set(exact):
        return {"UNCLEAR": "values"}
    if len(common) > 1 and not slots and _has_alternatives(task, conditions):
        if len(common) > 2 or denied:
            return {"UNCLEAR": "or"}
        common = [" | ".join(f"({code})" for code in common)]
    if len(common) > 1:
        slots["SEVERAL"] = "conditions"
    slots["ROWS"] = table.where(common)
    if conditions:
        slots["IF"] = slots["ROWS"][len(table.name) + 1 : -1]
    return slots


def _has_alternatives(task: str, conditions: list[Condition]) -> bool:
    is_list = sum(condition.picks_one_value for condition in conditions) > 2
    return (
        not is_list
        and re.search(rf" or (?!({OR_MORE}|{OR_LESS})\b(?! \$?\d| than))", task) is not None
    )


def _operands(task: str, table: Table, conditions: list[Condition]) -> dict[str, str]:
    limited = [c for c in table.named if any(c.label == other.label for other in conditions)]
    free = [column for column in table.named if column not in limited]
    asked = _asked_for(task, table)
    key = asked or next((column for column in free if not column.is_number), None)
    if re.match(_WANTS_A_LABEL, task):
        key = asked = key or table.label_column
    numbers = [c for c in [*free, *limited] if c.is_number and c is not key]
    numbers = [c for c in numbers if c in free or "year" not in c.words]
    columns = dict(zip("XY", numbers, strict=False))
    columns |= dict(zip(("FIRST", "SECOND"), free, strict=False))
    more = {
        "KEY": key,
        "EACH": asked if re.search(r"\b(each|per|by)\b", task) and asked in free else None,
        "GROUPS": key if key and key.has_few_values else None,
        "ASKED": asked or next(iter(free), None),
        "COUNTED": next((c for c in numbers if c in free and _is_counted(task, table, c)), None),
    }
    slots = {slot: column.label for slot, column in (columns | more).items() if column}
    return slots | ({"DATES": table.dates(table.date_column)} if table.date_column else {})


def _asked_for(task: str, table: Table) -> Column | None:
    """The column after `which` or `by`, whose values tell the answer or the groups."""
    if task.startswith("when"):
        return next((c for c in table.columns if {"date", "year", "time"} & set(c.words)), None)
    asks = (
        r"(^who \w+ the|\b(which|what(?! is| was| are| were)|name of|by|per|each|across)( \w+)?) $"
    )
    return next((column for column, at in table.named.items() if re.search(asks, task[:at])), None)


def _is_counted(task: str, table: Table, column: Column) -> bool:
    """`How many goals` adds a column up, but `how many years` counts rows."""
    is_time = {"year", "month", "day"} & set(column.words)
    return (
        task[: table.named[column]].endswith(("how many ", "number of ", "most ", "fewest "))
        and not is_time
    )


def _operation(task: str, table: Table, conditions: list[Condition]) -> dict[str, str]:
    for condition in conditions:
        task = task.replace(condition.said, "")
    task = re.sub(
        r"at (least|most)|(more|less|\w+er) than|\b(its|above the|below the) \w+", "", task
    )
    # In "the mean maximum temperature", "maximum" belongs to the column.
    for word in (word for column in table.named if len(column.words) > 1 for word in column.words):
        if re.match("max|min|mean|total|av|worst|median|sum", word):
            task = re.sub(rf"\b{word}\w*(?!.*\b{word})", "", task)
    number = re.search(rf"(?!\d{{4}}){NUMBER}", task)
    unit = re.search(r"(?:which|what|per|each|by) (?:calendar )?(year|month|hour)\b", task)
    slots = {
        "STATISTIC": "pvalue" if re.search(r"\bp.?val", task) else "statistic",
        "SUMMARY": _meant(_SUMMARIES, task),
        "END": (end := _meant(_ENDS, task)),
        "NEND": {"min": "nsmallest", "max": "nlargest"}.get(end),
        "N": number and number[0].replace(",", ""),
        "UNIT": unit and unit[1],
    }
    return {slot: code for slot, code in slots.items() if code}


def _meant(meanings: dict[str, str], task: str) -> str:
    return next(
        (code for words, code in meanings.items() if re.search(rf"\b({words})\b", task)), ""
    )
