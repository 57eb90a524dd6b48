"""The folder that `modelpick run` saves to. It only ever replaces files that it wrote itself."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from schemas.artifacts import ARTIFACTS
from service.cli.run.text import stop

JOB_FILE = "job.json"
NEXT_SPEC_FILE = "next-spec.json"
PROFILE_FILE = "dataset-profile.json"
_NAMES = (*ARTIFACTS, JOB_FILE, NEXT_SPEC_FILE, PROFILE_FILE)
# The SHA-256 of each file that the last run wrote.
_RECORD = ".modelpick-run.json"
# A line for each run. Runs only append, so those that overlap lose nothing.
LOOKS_FILE = ".modelpick-looks.jsonl"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    @classmethod
    def choose(cls, out: Path | None, table: Path) -> "OutputFolder":
        """Before the job starts, so that no work is lost for want of a place to put it."""
        if out is None:
            stem = f"modelpick-{Path(table.name.removesuffix('.gz')).stem}"
            folders = (cls(Path(stem if n == 1 else f"{stem}-{n}")) for n in count(1))
            folder = next(each for each in folders if each._is_ours and not each._obstacle(table))
        elif obstacle := (folder := cls(out))._obstacle(table):
            stop(f"Saving would replace {obstacle}. Move it, or choose another --out.")
        nearest = next(each for each in (folder.path, *folder.path.parents) if each.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            stop(f"Nothing can be saved in {nearest.absolute()}. Choose another --out.")
        return folder

    @property
    def own_files(self) -> list[Path]:
        """All that a run may save here, whether or not the last one did."""
        return [self.path / name for name in (*_NAMES, _RECORD, LOOKS_FILE)]

    @property
    def _is_ours(self) -> bool:
        """Else `data.csv` would be saved into `modelpick-data`, where a service keeps its state."""
        return (self.path / _RECORD).exists() or not any(self.path.glob("*"))

    def _obstacle(self, table: Path | None = None) -> Path | None:
        """A file in the way: one that no run wrote, that was edited since, or the table itself."""
        if os.path.lexists(self.path) and not self.path.is_dir():
            return self.path
        try:
            written = dict(json.loads((self.path / _RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            written = {}
        for path in (self.path / name for name in _NAMES):
            if not os.path.lexists(path):
                continue
            if path.is_symlink() or not path.is_file() or written.get(path.name) != _digest(path):
                return path
            if table and path.samefile(table):
                return path
        return None

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """A scratch folder whose files take the last run's place once they are all there."""
        self.path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".modelpick-", dir=self.path) as name:
            yield (scratch := Path(name))
            if obstacle := self._obstacle():
                # It appeared while the job ran, and the job's files should not be lost for that.
                kept = scratch.rename(self.path / scratch.name.lstrip("."))
                stop(f"Saving would replace {obstacle}, so the artifacts are in {kept}.")
            written = {path.name: _digest(path) for path in scratch.iterdir()}
            (scratch / _RECORD).write_text(json.dumps(written))
            for each in _NAMES:
                (self.path / each).unlink(missing_ok=True)
            for each in (_RECORD, *written):
                (scratch / each).replace(self.path / each)
