"""The spec: what a client asks for."""

from typing import Annotated, Any, Literal

from pydantic import Field, HttpUrl, SecretStr

from schemas.base import Schema
from schemas.candidates import Features
from schemas.decisions import Decision
from schemas.grids import AnyGrid

Task = Literal["regression", "classification"]
RegressionMetric = Literal["half_mse", "mse", "rmse", "mae"]
ClassificationMetric = Literal[
    "error_rate", "balanced_error_rate", "log_loss", "brier", "auc_error"
]
MetricName = Literal[RegressionMetric, ClassificationMetric]

PARTS = ("train", "cv", "test", "unused")


class Split(Schema):
    """How the rows are divided into train, cv and test."""

    method: Literal["auto", "random", "group", "time", "column"] = Field(
        default="auto", description="Once a job runs, its spec shows what `auto` chose."
    )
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
    decision: Decision | None = None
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
