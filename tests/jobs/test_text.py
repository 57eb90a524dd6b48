"""Text as a feature."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, mean_squared_error

from engine.context import never_cancelled
from engine.data.derived import words
from engine.data.derived.term_weights import PENALTY
from engine.data.preparation import prepare
from engine.data.terms import terms
from engine.diagnosis import kernel_ridge, reference
from tests.inline import plan_for, rows_of, run_inline
from tests.tables import FAMILIES, SINGLES, csv_artifact, mixed_table, notes_on
from tests.training_data import make_data
from tests.trees.test_old_onnxruntime import OLD_RUNTIME

ROOT = Path(__file__).parents[2]
EXAMPLE = runpy.run_path(str(ROOT / "examples" / "run_onnx.py"))
MANUAL = {}
exec(
    re.search(r"(?s)## Text.*?```python\n(.*?)```", (ROOT / "docs/models.md").read_text())[1],
    MANUAL,
)

LINE = {"family": "polynomial", "lambda": 1}
DERIVED = {"counts": True, "crossed_columns": 2, "paired_columns": 2}


def run(table, candidate=LINE, **spec):
    spec = {"target": "y", "text": ["note"], "diagnose": False} | spec
    return run_inline(table, candidates=[candidate], **spec)


def noted_table(classes=0, rows=400):
    """With prose, and with titles that repeat."""
    table = mixed_table(rows, classes).drop(columns="day")
    random = np.random.default_rng(2)
    grade = (3 * table.y.rank(pct=True) + random.normal(0, 0.5, rows)).round().astype(str)
    desk = random.choice(["North", "Süd", "東"], rows)
    return table.assign(note=notes_on(table.y), title="Clerk " + grade + " " + desk)


def fitted_words(notes, y, weights=None):
    data = make_data({"note": notes}, y, weights=weights)
    return data, *words.fit_words(data, "note", data.final, never_cancelled)


@pytest.mark.parametrize(
    ("cell", "some"),
    [
        ("Not  \uff27OOD!", {"not", "good", "!", "not_good", "_not", "!_", "t_go"}),
        ("质量很好", {"质", "质_量", "质量很好"}),
        ("यह अच्छी किताब है।", {"अच्छी", "किताब", "है", "।"}),
        ("ดีมาก", {"ด", "ดีมา"}),
        ("wow😍", {"wow", "😍"}),
        ("", {"_"}),
    ],
)
def test_terms_are_words_pairs_and_runs_in_any_script(cell, some):
    assert some <= set(terms(cell, 100).split(" "))


@given(st.text(), st.integers(1, 40))
def test_the_manual_and_the_example_prepare_text_as_the_service_does(cell, characters):
    prepared = terms(cell, characters)
    assert MANUAL["terms"](cell, characters) == EXAMPLE["terms"](cell, characters) == prepared
    assert all(prepared.split(" "))


@pytest.mark.parametrize(
    ("space", "vocabulary"),
    [
        (" ", "great awful this dress was the colour size and"),
        ("", "喜欢 讨厌 这件 衣服 颜色 尺寸 非常 我们 今天"),
        ("", "すばらしい ひどい この ドレス は 色 サイズ とても です"),
        ("", "ดีมาก แย่มาก ชุด นี้ สี ขนาด และ วันนี้ ครับ"),
        # The first two differ only in their combining marks.
        (" ", "मिला मेला यह कपड़ा रंग आकार और आज है"),
    ],
    ids=["english", "chinese", "japanese", "thai", "hindi"],
)
def test_a_table_of_text_alone_is_learnt_and_exported_in_any_script(space, vocabulary):
    random, vocabulary = np.random.default_rng(0), vocabulary.split()
    y = random.integers(2, size=400)
    parts = (random.permutation([vocabulary[at], *random.choice(vocabulary[2:], 6)]) for at in y)
    table = pd.DataFrame({"note": [space.join(each) for each in parts], "y": y})
    outcome = run(table)
    assert outcome.result.selected.test_error < 0.03
    labels = EXAMPLE["predict"](outcome.files["model.onnx"], table)[0]
    assert labels.tolist() == rows_of(outcome).predicted.tolist()


def test_the_score_is_that_of_a_weighted_ridge_on_tf_idf():
    random = np.random.default_rng(0)
    y, weights = random.normal(size=800), random.choice([0.2, 1.8], 800)
    notes = np.array([note or "" for note in notes_on(y)])
    # The light rows say the opposite, so that without weights there is nothing to learn.
    y = np.where(weights > 1, y, -y)
    data, encoder, _ = fitted_words(notes, y, weights)
    train, cv = data.final.train, data.final.cv
    tf_idf = TfidfVectorizer(analyzer=lambda cell: terms(cell, 4096).split(), min_df=2)
    ridge = Ridge(PENALTY).fit(tf_idf.fit_transform(notes[train]), y[train], weights[train])
    expected = ridge.predict(tf_idf.transform(notes[cv]))
    assert np.corrcoef(encoder.transform(data.table, cv)[0], expected)[0, 1] > 0.9


def test_rows_of_no_weight_leave_no_trace():
    y = np.random.default_rng(0).normal(size=400)
    notes, weights = np.array([note or "" for note in notes_on(y)]), np.resize([1, 1, 0], 400)
    before = fitted_words(notes, y, weights)[1]
    after = fitted_words(np.where(weights, notes, "other"), np.where(weights, y, 9), weights)[1]
    assert before.describe() == after.describe()


def test_a_training_rows_score_is_no_better_than_a_new_rows():
    random = np.random.default_rng(0)
    y = random.normal(size=2000)
    rare = (" ".join(map(str, row)) for row in random.integers(10**3, 10**4, (2000, 9)))
    notes = [f"{note} {more}" for note, more in zip(notes_on(y), rare, strict=True)]
    data, encoder, columns = fitted_words(notes, y)
    score, fold = columns[encoder.names[0]], data.final
    on_train, on_cv = (np.corrcoef(score[rows], y[rows])[0, 1] for rows in (fold.train, fold.cv))
    assert on_train == pytest.approx(on_cv, abs=0.06)


@pytest.mark.parametrize("family", SINGLES)
def test_text_that_says_nothing_changes_nothing(family):
    table = mixed_table()
    noisy = table.assign(note=notes_on(np.random.default_rng(5).normal(size=len(table))))
    plain, with_noise = (run(each, SINGLES[family]) for each in (table, noisy))
    assert with_noise.files["model.onnx"] == plain.files["model.onnx"]


@pytest.mark.parametrize("family", SINGLES)
def test_a_table_of_useless_text_alone_runs(family):
    random = np.random.default_rng(0)
    table = {"note": notes_on(random.normal(size=200)), "y": random.normal(size=200)}
    result = run(table, SINGLES[family], diagnose=True).result
    assert "no_better_than_baseline" in [finding.code for finding in result.findings]


def test_repeated_titles_keep_their_category_and_rare_ones_gain_from_words():
    random = np.random.default_rng(0)
    rank, desk = random.integers(2, size=1500), random.zipf(1.3, 1500) % 900
    table = {
        "note": [f"{['Junior', 'Senior'][a]} clerk {b}" for a, b in zip(rank, desk, strict=True)],
        "y": 3.0 * rank + random.normal(size=900)[desk] * (desk < 10),
    }
    as_category, as_text = run(table, text=[]), run(table)
    assert as_text.result.selected.test_error < 0.2 * as_category.result.selected.test_error
    columns = [
        json.loads(each.files["transforms.json"])["columns"] for each in (as_category, as_text)
    ]
    assert columns[0][0] == columns[1][0]


def test_more_labels_than_scores_are_told_apart():
    random = np.random.default_rng(0)
    y = np.resize(np.arange(40), 1200)
    notes = [f"topic{label} {random.integers(10**6)}" for label in y]
    assert run({"note": notes, "y": y}).result.selected.test_error < 0.05


@pytest.mark.parametrize(
    ("family", "classes"), [*((family, 0) for family in SINGLES), ("blend", 2), ("blend", 3)]
)
def test_predict_and_plain_onnxruntime_give_the_reported_test_error(client, family, classes):
    table, candidate = noted_table(classes), FAMILIES[family] | DERIVED
    if family == "blend":
        candidate = {"family": "blend", "members": [LINE | DERIVED, SINGLES["boosting"]]}
    elif family == "polynomial":
        candidate = LINE | DERIVED
    job = client.succeed(
        client.upload(table, types={"title": "text"}),
        target="y",
        metric="log_loss" if classes else "mse",
        candidates=[candidate],
        split={"folds": 2} if classes else {},
    )
    test = table[csv_artifact(client, job, "split.csv").part == "test"]
    reported = pytest.approx(job["result"]["selected"]["test_error"], rel=1e-7)
    error_of = log_loss if classes else mean_squared_error

    rows = test.drop(columns="y")
    for body in (
        {"files": {"file": ("new.csv", rows.to_csv(index=False))}},
        {"json": {"data": json.loads(rows.to_json(orient="records", double_precision=15))}},
    ):
        answer = client.post(f"/v1/jobs/{job['id']}/predict", **body).json()
        served = answer["predictions"]
        if classes:
            served = pd.DataFrame(answer["probabilities"]).sort_index(axis=1).to_numpy()
        assert error_of(test.y, served) == reported

    model = client.artifact(job, "model.onnx").content
    onnx.checker.check_model(model)
    assert b"terms of 'note'" in model
    assert b"terms of 'title'" in model
    assert (
        error_of(test.y, EXAMPLE["predict"](model, test.astype("str").fillna(""))[-1]) == reported
    )


def test_blank_unseen_odd_and_long_cells_are_predicted_and_reported(client):
    table = noted_table()[["note", "y"]]
    job = client.succeed(table, target="y", candidates=[LINE, SINGLES["boosting"]])
    long = "good " * 1000
    cells = [None, "", "жжж", "qqq", 12, "go\0od poor", long, long + "poor " * 50_000, "poor"]
    path = f"/v1/jobs/{job['id']}/predict"
    together = client.post(path, json={"data": [{"note": cell} for cell in cells]}).json()
    alone = [client.post(path, json={"data": [{"note": cell}]}).json() for cell in cells]
    values = together["predictions"]
    assert values == pytest.approx([each["predictions"][0] for each in alone])
    assert (values[0], values[2], values[6]) == (values[1], values[3], values[7])
    assert values[6] > values[8]
    model = client.artifact(job, "model.onnx").content
    strings = pd.DataFrame({"note": [str(cell or "") for cell in cells]})
    assert EXAMPLE["predict"](model, strings)[0].tolist() == pytest.approx(values)

    assert "'note'" in client.post(path, json={"data": [{"x": 1}]}).json()["detail"]
    assert "note" in client.artifact(job, "report.html").text
    for candidate in ("c1", "c2"):
        columns = client.artifact(job, "transforms.json", candidate=candidate).json()["columns"]
        assert columns[0]["name"] == "modelpick/score 1 of 'note'"


def test_the_example_runs_text_on_onnxruntime_1_22(tmp_path):
    if not OLD_RUNTIME.is_dir():
        pytest.skip("onnxruntime 1.22 is not installed in .tools.")
    table = noted_table()
    # A NUL ends a string in C.
    table["note"] = table.note.str.replace("ka", "k\0")
    outcome = run(table, SINGLES["boosting"] | DERIVED, text=["note", "title"])
    (tmp_path / "model.onnx").write_bytes(outcome.files["model.onnx"])
    table.astype("str").fillna("").to_json(tmp_path / "rows.json")
    script = (
        "import pandas, run_onnx; assert run_onnx.onnxruntime.__version__.startswith('1.22.');"
        "print(*run_onnx.predict('model.onnx', pandas.read_json('rows.json', dtype=False))[0])"
    )
    environment = os.environ | {"PYTHONPATH": f"{OLD_RUNTIME}:{ROOT / 'examples'}"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert list(map(float, printed.split())) == pytest.approx(rows_of(outcome).predicted.tolist())


def test_a_program_that_feeds_raw_text_fails():
    table = noted_table()[["note", "y"]].fillna("")
    session = onnxruntime.InferenceSession(run(table).files["model.onnx"])
    (wanted,) = json.loads(session.get_modelmeta().custom_metadata_map["modelpick"])["inputs"]
    assert wanted["name"] not in table
    with pytest.raises(ValueError, match="missing"):
        session.run(None, {"note": table.note.to_numpy()})
    with pytest.raises(InvalidArgument, match="rank"):
        session.run(None, {wanted["name"]: table.note.to_numpy()})


def test_transforms_json_and_the_manual_give_a_polynomials_predictions():
    table = noted_table()[["note", "y"]].fillna("")
    outcome = run(table)
    transforms = json.loads(outcome.files["transforms.json"])
    (entry,) = transforms["derived"]
    cells = [set(MANUAL["terms"](cell, entry["characters"]).split(" ")) for cell in table.note]
    present = np.array([[term in cell for term in entry["terms"]] for cell in cells])
    length = np.sqrt(np.maximum(present @ entry["squares"], 1))
    named = zip(entry["names"], entry["weights"], strict=True)
    recipe = {}
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/models.md").read_text())[1], recipe)
    predicted = recipe["predict"](transforms, {name: present @ w / length for name, w in named})
    assert predicted.tolist() == pytest.approx(rows_of(outcome).predicted.tolist())


def test_the_vocabulary_and_the_rows_that_teach_it_are_bounded(monkeypatch):
    monkeypatch.setattr(words, "MOST_TERMS", 150)
    monkeypatch.setattr(words, "MOST_FITTED_BYTES", 15_000)
    y = np.random.default_rng(0).normal(size=2000)
    data, encoder, columns = fitted_words([note or "" for note in notes_on(y)], y)
    assert len(encoder.vocabulary) == 150
    # About 300 rows have room for one topic, where all 1,500 would have seven.
    assert len(columns) == 2
    train = data.final.train
    assert np.corrcoef(columns[encoder.names[0]][train], y[train])[0, 1] > 0.5


@pytest.mark.parametrize(
    ("limit", "features", "fact"),
    [
        (3600, ["note", "depth"], None),
        (1, ["note", "depth"], "Only the first"),
        (0.01, ["note", "depth"], "no time"),
        (0.01, ["note"], "first 32 characters"),
    ],
)
def test_cells_are_cut_to_what_the_time_limit_allows(limit, features, fact):
    table = noted_table(rows=2000).assign(note=lambda table: (table.note + " ") * 30)
    spec = {"target": "y", "features": features, "candidates": [LINE], "time_limit": limit}
    findings = prepare(*plan_for(table, ["note"], **spec)).findings
    assert [fact in each.message for each in findings] == ([True] if fact else [])


def test_the_diagnosis_knows_that_the_text_matters():
    random = np.random.default_rng(0)
    y = random.normal(size=600)
    plan = plan_for(
        pd.DataFrame({"note": notes_on(y), "x": random.normal(size=600), "y": y}),
        ["note"],
        target="y",
    )
    data = prepare(*plan).data
    fold = data.folds[0]
    predicted, relevance = kernel_ridge.predict(data, fold, reference.SHAPES[3], never_cancelled)
    assert np.corrcoef(predicted, data.y[fold.cv])[0, 1] > 0.5
    assert relevance["note"] > 0.8
