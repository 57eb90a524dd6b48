"""A small table, and the jobs and keys that the API's tests send."""

ROWS = [{"x": 0.5 * n, "z": n * 7 % 11 + 0.5, "y": 3 + 0.25 * n * n + n % 3} for n in range(40)]
TABLE = "\n".join(["x,z,y", *("{x},{z},{y}".format(**row) for row in ROWS)]).encode()

KEYS = {"ann": "first-secret-4f1c", "bob": "second-secret-9d2e"}
WAIT = {"Prefer": "wait=60"}

# Runs until it is cancelled.
ENDLESS = {"family": "boosting", "iterations": 1_000_000, "max_leaves": 2, "min_leaf_rows": 1}


def line_job(**changes):
    candidates = [{"family": "polynomial", "degree": [1, 2]}]
    return {"target": "y", "candidates": candidates, "diagnose": False} | changes


def as_caller(name):
    return {"Authorization": f"Bearer {KEYS[name]}"}


def problem(answer, status):
    """The code of an answer that must be a problem with this status."""
    assert answer.status_code == status, answer.text
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json()["status"] == status
    return answer.json()["code"]
