import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import ValidationError
from sqlalchemy import event, text

from schemas.settings import Settings
from store import Store, migrations
from store.tables import metadata
from tests.store.records import add_dataset, add_job, plan_on, refused, succeed


def test_the_revisions_make_the_tables_that_a_new_ledger_has(store):
    dialect = store.database.dialect
    dialect.prepare()
    with dialect.transaction(durable=False) as connection:
        migrations.run_revisions(connection)
        assert migrations.is_current(connection)
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    assert succeed(store, add_job(store)).state == "succeeded"


def test_processes_that_start_together_make_the_ledger_once(open_store):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_job, [open_store() for _ in range(6)]))
    assert open_store().figures().jobs["queued"] == 6


def test_a_ledger_from_a_newer_version_is_left_alone(open_store):
    with open_store().database.writing() as transaction:
        transaction.run(text("UPDATE alembic_version SET version_num = '9999'"))
    with refused(503, "ledger_too_new"):
        add_job(open_store())


def test_only_the_services_user_can_read_the_data_folder(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir(0o755)
    store = Store(Settings(data_dir=folder))
    succeed(store, add_job(store))
    paths = [folder, *folder.rglob("*")]
    assert {"ledger.sqlite", "ledger.sqlite-wal", "table.parquet", "files"} < {
        p.name for p in paths
    }
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_a_full_ledger_refuses_new_jobs_and_keeps_the_old(tmp_path):
    store = Store(Settings(data_dir=tmp_path / "data"))
    kept = succeed(store, add_job(store))
    plan = plan_on(add_dataset(store), exclude=["x" * 100_000])
    store.close()
    # SQLite then refuses to grow, with the error that it gives for a full disk.
    engine = store.database.dialect.engine
    event.listen(engine, "connect", lambda driver, _: driver.execute("PRAGMA max_page_count = 1"))
    with refused(507, "disk_full"):
        store.jobs.create(plan, owner="ann")
    assert store.jobs.page(owner="ann", limit=9).items == [kept]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("API_KEYS", "hunter2"),
        ("API_KEYS", "ann:hunter2,bob:hunter2"),
        ("API_KEYS", "ann:hunter2,ann:other"),
        ("DATABASE_URL", "mysql://ann:hunter2@127.0.0.1/ledger"),
        ("BROKER_URL", "amqp://ann:hunter2@127.0.0.1"),
        ("STORAGE_URL", "s3://hunter2"),
    ],
)
def test_a_bad_setting_is_refused_without_being_shown(monkeypatch, name, value):
    monkeypatch.setenv(f"MODELPICK_{name}", value)
    with pytest.raises(ValidationError) as caught:
        Settings()
    assert "hunter2" not in str(caught.value)
