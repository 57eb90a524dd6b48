"""The ledger's tables. Times are seconds since the epoch, and documents are JSON text.

A change here needs a revision in `migrations/versions`, and `REVISION` set to it.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "0001"

metadata = MetaData()

datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("document", Text, nullable=False),
    Index("datasets_by_owner", "owner", "id"),
    Index("datasets_by_age", "created_at"),
)

# Locked and rewritten for every unit, so whatever is large lives in `documents`.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("dataset_id", Text, nullable=False),
    # Names the owner, the table's content and the target, which `looks` are counted by.
    Column("subject", Text, nullable=False),
    Column("idempotency_key", Text),
    Column("fingerprint", Text),
    # It has an `auto` candidate.
    Column("searches", Boolean, nullable=False),
    Column("state", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("time_limit", Double, nullable=False),
    Column("deadline", Double),
    # When a worker last showed that it was on this job.
    Column("active_at", Double, nullable=False),
    # A fault has held the job up since then.
    Column("stalled", Boolean, nullable=False),
    Column("round", Integer, nullable=False),
    Column("reserve", Double, nullable=False),
    Index("jobs_by_owner", "owner", "id"),
    Index("jobs_by_owner_and_state", "owner", "state", "id"),
    Index("jobs_by_state", "state", "finished_at"),
    Index("jobs_by_dataset", "dataset_id"),
    Index("jobs_by_idempotency_key", "idempotency_key", unique=True),
)

documents = Table(
    "documents",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("steps_done", Integer, nullable=False),
    Column("steps", Integer, nullable=False),
    Column("folds", Integer),
    Column("webhook_url", Text),
    Column("webhook_secret", Text),
    # The blob that holds a succeeded job's files end to end, and where each starts and stops.
    Column("files_key", Text),
    Column("files", Text),
    Column("error", Text),
    Column("spec", Text, nullable=False),
    # An ended job's result without its candidates, for lists.
    Column("summary", Text),
    Column("result", Text),
    Column("plan", Text, nullable=False),
)

# Only unfinished jobs have units.
units = Table(
    "units",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("job_id", Text, nullable=False),
    Column("round", Integer, nullable=False),
    Column("key", Text),
    # A `Unit.kind`, or "advance" for the step between two rounds.
    Column("kind", Text, nullable=False),
    # waiting, running or done.
    Column("state", Text, nullable=False),
    # Drawn afresh for each attempt. A write that bears any other is refused.
    Column("token", BigInteger),
    Column("lease_until", Double),
    Column("losses", Integer, nullable=False),
    Column("failure", Text),
    Column("blob_key", Text),
    Column("scores", Text),
    Column("document", Text),
    Column("blob", LargeBinary),
    Index("units_by_state", "job_id", "state", "id"),
    Index("units_by_key", "job_id", "key"),
    Index("units_by_token", "token"),
    Index("units_by_lease", "lease_until"),
)

# These two outlive the jobs and datasets that they tell of.
looks = Table(
    "looks",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("model", Text, primary_key=True),
)

choices = Table(
    "choices",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("chosen_on", LargeBinary, nullable=False),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("secret", Text),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Double, nullable=False),
    Index("deliveries_by_time", "due_at"),
)

# Blob folders to remove.
trash = Table(
    "trash",
    metadata,
    Column("folder", Text, primary_key=True),
    Column("due_at", Double, nullable=False),
    Index("trash_by_time", "due_at"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("processes", Integer, nullable=False),
    Column("seen_at", Double, nullable=False),
)

counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("value", Double, nullable=False),
)
