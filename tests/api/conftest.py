import pytest

from tests.api.samples import KEYS, TABLE, as_caller, line_job
from tests.serving import serving


@pytest.fixture(scope="session")
def dataset(client):
    return client.upload(TABLE)


@pytest.fixture(scope="session")
def job(client, dataset):
    return client.succeed(dataset, **line_job())


@pytest.fixture(scope="session")
def guarded_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("guarded")


@pytest.fixture(scope="session")
def guarded(guarded_folder):
    """A service with keys and low limits, whose webhooks may reach this machine. Calls as ann."""
    with serving(
        guarded_folder / "data",
        workers=1,
        warm_up="polynomial",
        log_level="debug",
        api_keys=",".join(f"{name}:{secret}" for name, secret in KEYS.items()),
        max_json_bytes=20_000,
        max_spec_bytes=2_000,
        max_unfinished_jobs=1,
        webhook_allow_private=True,
        webhook_attempts=3,
        webhook_backoff_seconds=0.05,
    ) as client:
        client.headers.update(as_caller("ann"))
        yield client
