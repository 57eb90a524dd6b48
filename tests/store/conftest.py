import pytest

from schemas.settings import Settings
from store import Store
from tests.servers import S3, PostgreSQL, Redis


@pytest.fixture(scope="session")
def servers():
    with Redis() as redis, PostgreSQL() as postgres, S3() as s3:
        yield redis, postgres, s3


@pytest.fixture(params=["sqlite-folder", "postgresql-redis-s3"])
def open_store(request, tmp_path):
    """Opens stores that share one empty ledger, queue and storage, as separate processes would."""
    backend, opened = {"data_dir": tmp_path / "data"}, []
    if request.param != "sqlite-folder":
        redis, postgres, s3 = request.getfixturevalue("servers")
        redis.flush()
        backend |= {"broker_url": redis.url, "database_url": postgres.new_database()}
        backend |= s3.new_storage()

    def open_one(**settings):
        opened.append(Store(Settings(**backend, **settings)))
        return opened[-1]

    yield open_one
    for each in opened:
        each.close()


@pytest.fixture
def store(open_store):
    return open_store()
