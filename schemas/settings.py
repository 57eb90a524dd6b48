"""What an operator can set. Each field is read from the variable `MODELPICK_<NAME>`."""

from pathlib import Path
from string import digits
from typing import Annotated, Literal, Self
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from schemas.candidates import family_names
from schemas.limits import Limits

_SCHEMES = {
    "database_url": ("sqlite:///", "postgresql://", "postgres://", "postgresql+psycopg://"),
    "broker_url": ("redis://", "rediss://"),
    "storage_url": ("s3://", "file:///", "/"),
    "s3_endpoint": ("http://", "https://"),
}


class Settings(Limits, BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MODELPICK_",
        env_ignore_empty=True,
        hide_input_in_errors=True,
        frozen=True,
        allow_inf_nan=False,
    )

    # Holds whichever of the ledger, the queue and the blobs has no URL.
    data_dir: Path = Path("modelpick-data")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    storage_url: str | None = None
    s3_endpoint: str | None = None
    s3_region: str = "us-east-1"
    s3_access_key: SecretStr | None = None
    s3_secret_key: SecretStr | None = None

    # The secret of each name.
    api_keys: Annotated[dict[str, SecretStr], NoDecode] = {}

    webhook_allow_private: bool = False
    webhook_attempts: PositiveInt = 10
    webhook_backoff_seconds: PositiveFloat = 5.0

    warm_up: Annotated[tuple[str, ...], NoDecode] = Field(default_factory=family_names)
    compile_ahead: bool = True
    lease_seconds: float = Field(default=10.0, ge=1)
    max_attempts: PositiveInt = 5
    retention_days: PositiveFloat | None = None
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"] = "INFO"

    @property
    def storage_folder(self) -> Path | None:
        """None for S3."""
        url = self.storage_url or str(self.data_dir / "blobs")
        if url.startswith("s3://"):
            return None
        return Path(unquote(urlsplit(url).path) if url.startswith("file:") else url)

    @field_validator("data_dir")
    @classmethod
    def _make_absolute(cls, folder: Path) -> Path:
        try:
            return folder.expanduser().absolute()
        except RuntimeError:
            raise ValueError("there is no such home folder") from None

    @field_validator("log_level", mode="before")
    @classmethod
    def _capitalise(cls, level: str) -> str:
        return level.upper()

    @field_validator("warm_up", mode="before")
    @classmethod
    def _split_names(cls, names: object) -> object:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    @field_validator("warm_up")
    @classmethod
    def _check_families(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not set(names) <= set(family_names()):
            raise ValueError(f"name families from {', '.join(family_names())}")
        return names

    @field_validator("api_keys", mode="before")
    @classmethod
    def _split_keys(cls, keys: object) -> object:
        if not isinstance(keys, str):
            return keys
        pairs = [[part.strip() for part in key.split(":", 1)] for key in keys.split(",")]
        if not all(len(pair) == 2 and all(pair) for pair in pairs):
            raise ValueError("write the keys as name:secret,name:secret")
        if any(len(set(parts)) < len(pairs) for parts in zip(*pairs, strict=True)):
            raise ValueError("give each key a name and a secret of its own")
        return dict(pairs)

    @model_validator(mode="after")
    def _check_urls(self) -> Self:
        for name, schemes in _SCHEMES.items():
            url = getattr(self, name)
            text = url.get_secret_value() if isinstance(url, SecretStr) else url
            if text is not None and (fault := _fault_in(text, schemes)):
                raise ValueError(f"MODELPICK_{name.upper()} {fault}")
        if self.storage_folder is None and not (self.s3_access_key and self.s3_secret_key):
            raise ValueError("S3 needs MODELPICK_S3_ACCESS_KEY and MODELPICK_S3_SECRET_KEY")
        return self


def _fault_in(url: str, schemes: tuple[str, ...]) -> str | None:
    """A driver takes a misread password for a host or a port, and prints it in its errors."""
    if not url.startswith(schemes):
        return f"must start with {' or '.join(schemes)}"
    if url.startswith(("/", "file:", "sqlite:")):
        return None
    try:
        parts = urlsplit(url)
        # Reading the port is what checks it.
        sound = parts.port != 0 and url.count("@") == ("@" in parts.netloc)
    except ValueError:
        sound = False
    if not sound:
        return (
            "is not a valid URL. Check its port, and percent-encode any @ / ? # [ ] in a password."
        )
    if not parts.hostname and not url.startswith("postgres"):
        return "must name a bucket" if url.startswith("s3:") else "must name a host"
    if url.startswith("redis") and parts.path.lstrip("/").strip(digits):
        return "must end in a database's number, such as /0"
    if url.startswith("redis") and not all(key.startswith("ssl_") for key in parse_qs(parts.query)):
        return "takes only options that start with ssl_"
    return None
