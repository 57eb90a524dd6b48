"""Reading the settings. Whatever is wrong with them is said in one line, before anything runs."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from pydantic import ValidationError

from schemas.settings import Settings


def parse_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        refuse(
            "\n".join(
                "".join(f"MODELPICK_{name}: ".upper() for name in fault["loc"][:1])
                + fault["msg"].removeprefix("Value error, ")
                for fault in error.errors()
            )
        )


def read_settings() -> Settings:
    """For a service, which must be able to write its state."""
    settings = parse_settings()
    if not (settings.database_url and settings.broker_url and settings.storage_url):
        _check_writable(settings.data_dir, "--data-dir or MODELPICK_DATA_DIR")
    if settings.storage_url and settings.storage_folder:
        _check_writable(settings.storage_folder, "MODELPICK_STORAGE_URL")
    return settings


def _check_writable(folder: Path, setting: str) -> None:
    nearest = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        refuse(f"Cannot write to {folder}. Choose another {setting}.")


def refuse(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(2)
