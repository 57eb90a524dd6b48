"""The files of a succeeded job."""

from dataclasses import dataclass

TRANSFORMS = "transforms.json"
ONNX_MODEL = "model.onnx"
KERAS_MODEL = "model.keras"
SPLIT = "split.csv"
PREDICTIONS = "predictions.csv"
LEADERBOARD = "leaderboard.csv"
REPORT = "report.html"


@dataclass(frozen=True)
class Artifact:
    media_type: str
    # The service renders it on request, for every job. Any other is there if a worker stored it.
    rendered: bool = False


_CSV = Artifact("text/csv; charset=utf-8", rendered=True)
ARTIFACTS = {
    REPORT: Artifact("text/html; charset=utf-8", rendered=True),
    TRANSFORMS: Artifact("application/json"),
    ONNX_MODEL: Artifact("application/octet-stream"),
    KERAS_MODEL: Artifact("application/octet-stream"),
    SPLIT: _CSV,
    PREDICTIONS: _CSV,
    LEADERBOARD: _CSV,
}

# Stored beside them, for the service to render from.
# A line for each row of the table: row, part, fold, actual, predicted.
ROWS_FILE = "rows.parquet"
# A CandidateTransforms.
CANDIDATE_TRANSFORMS_FILE = "candidate_transforms.json"
