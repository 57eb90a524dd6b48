"""The log's form, the same for the API and the workers: one JSON object a line, on stderr."""

import json
import logging
from datetime import UTC, datetime

# Whatever else a record has was passed as `extra`, such as `job_id`.
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message", "data"}
# At INFO these tell of every task, request and connection. httpx would print webhook URLs.
_QUIET = (
    "alembic",
    "celery",
    "httpcore",
    "httpx",
    "kombu",
    "matplotlib",
    "multiprocessing",
    "uvicorn",
)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        line |= {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def configure(level: str, path: str | None = None) -> None:
    """Log at this level, to stderr or else to the file at `path`."""
    handler = logging.StreamHandler() if path is None else logging.FileHandler(path)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in _QUIET:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))
