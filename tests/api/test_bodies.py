import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.errors import ProblemError
from schemas.limits import Limits
from service.bodies import parse_json

TRICKY_TEXT = st.text('[]{}"\\é', max_size=5)
VALUES = st.recursive(
    TRICKY_TEXT | st.integers(-9, 9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TRICKY_TEXT, inner, max_size=3),
    max_leaves=12,
)


def depth_of(value):
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(depth_of, value), default=0) if isinstance(value, list) else 0


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(VALUES)
def test_the_depth_limit_is_exact_whatever_the_strings_hold(value):
    raw, depth = json.dumps([[value]]).encode(), depth_of(value) + 2
    assert parse_json(raw, Limits(max_json_depth=depth)) == [[value]]
    with pytest.raises(ProblemError, match="MODELPICK_MAX_JSON_DEPTH"):
        parse_json(raw, Limits(max_json_depth=depth - 1))


@pytest.mark.parametrize(
    "raw", [b"", b"{", b"[NaN]", b"[-Infinity]", b"[1e999]", b'"\\ud800"', b'"\xff"', b"[" * 5000]
)
def test_what_is_not_strict_json_is_a_400(raw):
    with pytest.raises(ProblemError) as raised:
        parse_json(raw, Limits())
    assert (raised.value.problem.status, raised.value.problem.code) == (400, "malformed_json")
