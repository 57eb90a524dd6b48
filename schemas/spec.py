"""The spec: what a client asks for."""

from itertools import count
from math import ceil
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, HttpUrl, SecretStr

from schemas.base import Schema
from schemas.candidates import Features
from schemas.grids import AnyGrid

Task = Literal["regression", "classification"]
RegressionMetric = Literal["half_mse", "mse", "rmse", "mae"]
ClassificationMetric = Literal[
    "error_rate", "balanced_error_rate", "log_loss", "brier", "auc_error"
]
MetricName = Literal[RegressionMetric, ClassificationMetric]

# The first of each is the task's default.
TASK_METRICS: dict[Task, tuple[MetricName, ...]] = {
    "regression": get_args(RegressionMetric),
    "classification": get_args(ClassificationMetric),
}

PARTS = ("train", "cv", "test", "unused")
MIN_TRAIN_ROWS = 2


class Split(Schema):
    """How the rows are divided into train, cv and test."""

    method: Literal["random", "group", "time", "column"] = "random"
    column: str | None = None
    cv: float = Field(
        default=0.2, ge=0, lt=1, description="A share of all rows. For k-fold, set `folds`."
    )
    test: float = Field(default=0.2, ge=0, lt=0.5, description="A share of all rows.")
    folds: Annotated[int, Field(ge=2, le=100)] | None = Field(
        default=None, description="k-fold over the non-test rows, in place of one cv set."
    )
    stratify: bool | None = Field(default=None, description="True for classification when null.")
    seed: int = Field(default=1, ge=0, lt=2**32, description="Seeds the split and every fit.")

    @property
    def has_cv(self) -> bool:
        return self.folds is not None or self.cv > 0

    @property
    def pieces(self) -> int:
        """How many ways the rows that are not test rows are divided."""
        return self.folds + (self.method == "time") if self.folds else 1 + bool(self.cv)

    def held_out(self, rows: int) -> int:
        """The size of the first random draw, half of which becomes the test rows."""
        return ceil(2 * self.test * rows)

    def test_rows(self, rows: int) -> int:
        return ceil(self.held_out(rows) / 2)

    def cv_rows(self, rows: int) -> int:
        """The size of the one cv set."""
        if self.folds or not self.cv:
            return 0
        if self.cv == self.test:
            return max(1, self.held_out(rows) // 2)
        return max(1, round(self.cv * rows))

    def rows_needed(self) -> int:
        """The fewest rows (or groups, or times) that fill every part. Needs cv + test < 1."""
        rest = max(MIN_TRAIN_ROWS + 1, self.pieces) if self.folds else MIN_TRAIN_ROWS
        share = 1 - self.test - (0 if self.folds else self.cv)
        return next(
            rows
            for rows in count(max(rest, int(1 / share)), max(1, int(0.01 / share)))
            if rows - self.test_rows(rows) - self.cv_rows(rows) >= rest
        )


class Webhook(Schema):
    """Told when the job ends, signed as Standard Webhooks."""

    url: HttpUrl
    secret: SecretStr | None = Field(default=None, exclude=True, description="Never shown again.")


class Spec(Schema):
    """A model selection job. In a job's answer, every default is filled in."""

    dataset: str | None = Field(default=None, description="The id of an uploaded dataset.")
    target: str
    task: Task | None = Field(default=None, description="Inferred from the target when null.")
    features: Features | None = None
    exclude: Annotated[list[str], Field(fail_fast=True)] = []
    split: Split = Field(default_factory=Split)
    metric: MetricName | None = None
    candidates: Annotated[list[AnyGrid], Field(min_length=1, fail_fast=True)] = Field(
        default=[{"family": "auto"}], validate_default=True
    )
    selection: Literal["lowest_cv", "one_standard_error"] = "lowest_cv"
    score_test: bool = Field(default=True, description="False leaves the test rows unread.")
    diagnose: bool = Field(default=True, description="False skips the fits behind `diagnosis`.")
    goal_error: float | None = Field(default=None, ge=0, description="A good enough error.")
    time_limit: float | None = Field(default=None, gt=0, description="Seconds, start to finish.")
    webhook: Webhook | None = None


class Submission(Spec):
    """A spec that may carry its table."""

    data: list[dict[str, Any]] | None = Field(default=None, description="The table, row by row.")
