"""What a job found."""

from typing import Literal

from pydantic import Field

from schemas.base import Schema
from schemas.candidates import CandidateSpec
from schemas.decisions import SelectedDecision
from schemas.diagnosis import Diagnosis
from schemas.labels import Label
from schemas.spec import MetricName, Task


class Finding(Schema):
    """Something about the table or the result that its reader should know."""

    code: str
    message: str
    columns: list[str] = []
    spec: dict[str, object] | None = Field(
        default=None, description="A job that deals with it, ready to submit."
    )


class Rows(Schema):
    train: int
    cv: int
    test: int


class Baseline(Schema):
    """The errors of the constant prediction: the mean, or the class frequencies."""

    train_error: float | None
    cv_error: float | None
    test_error: float | None = Field(default=None, description="On the winner's test rows.")
    test_rmse: float | None = Field(default=None, description="Likewise, for a regression.")
    test_accuracy: float | None = Field(default=None, description="Likewise, for classes.")


class Candidate(Schema):
    id: str
    spec: CandidateSpec
    state: Literal["pending", "fitted", "failed", "skipped"] = "pending"
    train_error: float | None = None
    cv_error: float | None = None
    cv_standard_error: float | None = None
    parameters: int | None = None
    seconds: float | None = None
    reason: str | None = Field(default=None, description="Why it failed or was skipped.")
    weights: list[float] | None = Field(default=None, description="A blend's, one a member.")


class RegressionFigures(Schema):
    rmse: float
    mae: float
    r2: float | None


class ClassificationFigures(Schema):
    accuracy: float
    auc: float | None
    labels: list[Label]
    confusion_matrix: list[list[int]] = Field(description="A row for each actual label.")


class Selected(Schema):
    id: str
    spec: CandidateSpec
    train_error: float | None
    cv_error: float | None
    test_error: float | None = None
    test_interval: tuple[float, float] | None = Field(default=None, description="95%.")
    test_figures: RegressionFigures | ClassificationFigures | None = None
    decision: SelectedDecision | None = Field(default=None, description="For two classes.")
    weights: list[float] | None = Field(default=None, description="A blend's, one a member.")
    reason: str


class Result(Schema):
    task: Task
    metric: MetricName
    rows: Rows
    baseline: Baseline
    candidates: list[Candidate] = []
    selected: Selected | None = None
    tied: list[str] = Field(
        default=[], description="Candidates that the cv rows cannot tell from the winner."
    )
    test_looks: int = Field(
        default=0, description="Distinct models scored so far on this table and target."
    )
    diagnosis: Diagnosis | None = None
    findings: list[Finding] = []
    artifacts: dict[str, str] = Field(default={}, description="The path of each download.")
