"""What a column's name says that it holds."""

import re

_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier"}
# "userid" and "pid" are identifiers, and these are not.
_WORDS_IN_ID = ("paid", "acid", "grid", "lipid", "liquid", "fluid", "solid", "valid", "covid")
_PLAIN_WORDS = {"aid", "bid", "humid"}
# These may also end the name of a count.
_NUMBER_WORDS = {"no", "nr", "num", "number", "key", "ref"}
# Those whom studies and businesses measure again and again.
_INDIVIDUALS = {
    *("subject", "subj", "participant", "patient", "person", "individual", "respondent"),
    *("household", "student", "speaker", "animal", "device", "machine"),
    *("customer", "client", "user", "member", "account", "employee", "firm", "company"),
}
# New rows are of known kinds, even where the kinds are numbered.
_KINDS = {"type", "kind", "category", "class", "status", "title", "zip", "postal"}
_TIME_NAME = re.compile(
    r"(^|[^a-z])(t|ts|yr|hr|year|quarter|month|week|day|date|hour|minute|time|timestamp|period|step)"
    r"($|[^a-z])"
)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)] or [""]


def names_an_id(name: str) -> bool:
    words = words_of(name)
    last = words[-1]
    joined = last.endswith("id") and not last.endswith(_WORDS_IN_ID) and last not in _PLAIN_WORDS
    return words[0] == "id" or last in _ID_WORDS or joined


def names_an_entity(name: str) -> bool:
    """Such as `patient_id`, `userid`, `Subject` or `customer no`."""
    first, *rest = words = words_of(name)
    if _KINDS.intersection(words):
        return False
    return names_an_id(name) or (
        first in _INDIVIDUALS and {*rest} <= {"name", "code", *_NUMBER_WORDS}
    )


def names_a_number(name: str) -> bool:
    """Such as `nr` or `batch #`: an id, unless it turns out to be a count."""
    words = words_of(name)
    # `NO2` is a gas.
    ends_so = words[-1] in _NUMBER_WORDS and not re.search(r"\d\W*$", name)
    return (ends_so or name.endswith("#")) and not _KINDS.intersection(words)


def names_a_time(name: str) -> bool:
    return bool(_TIME_NAME.search(name.casefold()))
