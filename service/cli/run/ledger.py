"""What would be lost with a private service's ledger: its looks, and a webhook still to be sent."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from schemas.settings import Settings
from service.cli.run.folder import LOOKS_FILE
from store import Store, looks

_WEBHOOK_SECONDS = 25


class PrivateLedger:
    """Open it while the private service runs, which is when the settings name its folder."""

    def __init__(self, folder: Path) -> None:
        self._store, self._folder = Store(Settings()), folder

    def recall_looks(self) -> None:
        if earlier := list(self._earlier_looks()):
            looks.load(self._store.database, earlier)

    def _earlier_looks(self) -> Iterator[looks.SavedLooks]:
        """From the neighbouring folders too: runs that are compared go to `run1`, `run2`, …"""
        for path in self._folder.resolve().parent.glob(f"*/{LOOKS_FILE}"):
            with suppress(OSError):
                for line in path.read_bytes().splitlines() if path.is_file() else ():
                    with suppress(ValidationError):
                        yield looks.SavedLooks.model_validate_json(line)

    def keep_looks(self, job_id: str) -> None:
        seen = looks.dump(self._store.database, job_id)
        with (self._folder / LOOKS_FILE).open("a") as file:
            file.write(f"{seen.model_dump_json()}\n")

    def webhook_delivered(self) -> bool:
        """Waits for the first attempt, since nobody would wait hours for the others."""
        give_up = time.monotonic() + _WEBHOOK_SECONDS
        while not (attempts := self._store.figures().deliveries) and time.monotonic() < give_up:
            time.sleep(0.05)
        return "delivered" in attempts
