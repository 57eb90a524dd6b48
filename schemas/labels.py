"""Class labels and category spellings, as both the worker and the service must read them."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence

Label = bool | int | float | str

# Yes, then no. True and false are here as spreadsheets in several languages write them.
_ANSWER_PAIRS = (
    *(("yes", "no"), ("true", "false"), ("y", "n"), ("t", "f"), ("1", "0"), ("1.0", "0.0")),
    *(("on", "off"), ("ja", "nein"), ("ja", "nee"), ("oui", "non"), ("sí", "no"), ("si", "no")),
    *(("sì", "no"), ("sim", "não"), ("да", "нет"), ("是", "否"), ("wahr", "falsch")),
    *(("vrai", "faux"), ("verdadero", "falso"), ("verdadeiro", "falso"), ("vero", "falso")),
    *(("waar", "onwaar"), ("истина", "ложь")),
)
ANSWERS = {
    word + dot: word == yes for yes, no in _ANSWER_PAIRS for word in (yes, no) for dot in ("", ".")
}
# Beside yes and no, such as "unknown" and "does not apply".
_MOST_OTHER_ANSWERS = 3
_SHORT_WORDS = {"ok", "no", "up", "in", "on", "go"}


def label_text(label: Label) -> str:
    """A label as a JSON key or a CSV cell."""
    return label if isinstance(label, str) else json.dumps(label)


def spelling_key(value: str) -> str:
    """Equal for values that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


def answer(value: str) -> bool | None:
    """True for a spelling of yes, and False for one of no."""
    return ANSWERS.get(spelling_key(value))


def holds_answers(values: Collection[str]) -> bool:
    """Whether a column with these values means yes and no by them.

    The F of M and F does not, nor do the T and N of an alphabet or the 1 of a count.
    """
    if len(values) > len(ANSWERS):
        return False
    keys = {spelling_key(value).removesuffix(".") for value in values} - {""}
    answers, others = keys & ANSWERS.keys(), keys - ANSWERS.keys()
    if not answers or len(others) > _MOST_OTHER_ANSWERS or any(map(str.isdigit, others)):
        return False
    has_word = any(len(key) > 1 and key.isalpha() for key in answers)
    has_other_letter = any(len(key) == 1 and key.isalpha() for key in others)
    if has_word and not has_other_letter:
        return True
    paired = {key for pair in _ANSWER_PAIRS if answers.issuperset(pair) for key in pair}
    one_for_each = len({ANSWERS[key] for key in answers}) == len(answers)
    if others:
        return one_for_each and answers == paired
    return one_for_each or answers == paired


def match_spellings(values: Iterable[str], known: Sequence[str], answers: bool = True) -> list[int]:
    """Each value's position in `known`, or -1 where it is not there in any spelling.

    An exact match wins, then the first with the same key: list the commonest first. With
    `answers`, so does another word for the same yes or no.
    """
    exact = {value: index for index, value in enumerate(known)}
    loose = {spelling_key(value): index for value, index in reversed(exact.items())}
    if answers and holds_answers(known):
        by_answer = {answer(value): index for value, index in reversed(exact.items())}
        loose = {word: by_answer.get(yes, -1) for word, yes in ANSWERS.items()} | loose
    return [exact[v] if v in exact else loose.get(spelling_key(v), -1) for v in values]


def _label_key(value: str) -> str:
    """Equal for labels that are plainly one word: case, spacing and a last dot aside."""
    text = unicodedata.normalize("NFKC", value)
    text = re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", re.sub(r"(?<=\w)\.$", "", text))
    folded = text.casefold()
    # Case is all that tells A from a, Co from CO, and the genotype AaBb from AABB.
    is_symbol = len(folded) <= 2 or re.fullmatch(r"(?:([a-z])\1)+", folded)
    return text if is_symbol and folded not in _SHORT_WORDS else folded


def _label_keys(values: Iterable[str], labels: Collection[str]) -> list[str | bool]:
    answers = holds_answers(labels)
    return [yes if answers and (yes := answer(v)) is not None else _label_key(v) for v in values]


def merge_labels(counts: Mapping[str, int]) -> dict[str, int]:
    """The rows of each label under its commonest spelling, commonest first."""
    by_rows = sorted(counts, key=lambda value: -counts[value])
    usual: dict[str | bool, str] = {}
    merged: dict[str, int] = {}
    for value, key in zip(by_rows, _label_keys(by_rows, counts), strict=True):
        spelling = usual.setdefault(key, value)
        merged[spelling] = merged.get(spelling, 0) + counts[value]
    return dict(sorted(merged.items(), key=lambda item: -item[1]))


def match_labels(values: Sequence[str], labels: Sequence[str]) -> list[int]:
    """As `match_spellings`, for the labels that `merge_labels` leaves."""
    positions = {key: index for index, key in enumerate(_label_keys(labels, labels))}
    loose = zip(_label_keys(values, labels), match_spellings(values, labels), strict=True)
    return [positions.get(key, position) for key, position in loose]
