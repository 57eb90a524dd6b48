"""The tables of the AutoML comparison, each cut once into the rows that every tool gets."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

# Table -> the leaks and identifiers that its manifest entry names.
TUNING = {
    "california_housing": [],
    "concrete": [],
    "insurance": [],
    "bike_sharing_hour": ["casual", "registered", "instant"],
    "titanic": ["PassengerId"],
    "adult": [],
    "phoneme": [],
    "german_credit": [],
}
HELD_OUT = {
    "abalone": [],
    "diamonds": [],
    "ames_housing": ["Order", "PID"],
    "winequality_white": [],
    "telco_churn": ["customerID"],
    "bank_additional": ["duration"],
    "letter": [],
    "mammography": [],
}


@dataclass(frozen=True)
class Problem:
    name: str
    task: str
    target: str
    train: pd.DataFrame
    test: pd.DataFrame


def load(folder: Path, name: str) -> Problem:
    """Read one table and set a seeded fifth of its rows aside."""
    entry = json.loads((folder / "manifest.json").read_text())[f"{name}.csv"]
    frame = pd.read_csv(
        folder / f"{name}.csv",
        sep=entry["separator"],
        header=0 if entry["header"] else None,
        skipinitialspace=True,
    )
    target = entry["target"]
    if not entry["header"]:
        frame.columns = [f"column_{index + 1}" for index in frame.columns]
        target = f"column_{target + 1}"
    frame = frame.drop(columns=(TUNING | HELD_OUT)[name])
    classes = frame[target] if entry["task"] == "classification" else None
    train, test = train_test_split(frame, test_size=0.2, random_state=0, stratify=classes)
    return Problem(name, entry["task"], target, train, test)
