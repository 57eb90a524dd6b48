import io
import stat
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import ValidationError
from sqlalchemy import event, make_url, text

from schemas.settings import Settings
from store import Store, migrations
from store.tables import metadata
from tests.lifecycle.work import table
from tests.serving import serving
from tests.store.records import add_dataset, add_job, plan_on, refused, succeed


def test_the_revisions_make_the_tables_that_the_store_uses(store):
    dialect = store.database.dialect
    dialect.prepare()
    with dialect.transaction(durable=False) as connection:
        migrations.upgrade(connection)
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


def test_a_database_that_cannot_become_the_ledger_is_unavailable(tmp_path, servers):
    (tmp_path / "ledger.sqlite").write_text("Some other file. " * 20)
    postgres = servers[1]
    own = make_url(postgres.new_database())
    anothers = own.set(database=make_url(postgres.new_database()).database)
    for url in (None, anothers.render_as_string(hide_password=False)):
        store = Store(Settings(data_dir=tmp_path, database_url=url))
        with refused(503, "ledger_unavailable"):
            add_job(store)
        store.close()


def test_a_job_runs_on_s3_and_its_files_go_with_it(tmp_path, servers):
    storage = servers[2].new_storage()
    blobs = Store(Settings(data_dir=tmp_path / "unused", **storage)).blobs
    with serving(tmp_path / "data", workers=1, warm_up="forest", **storage) as client:
        # Its model is too large to pass from one unit to the next through the ledger.
        forest = {"family": "forest", "trees": 20, "min_leaf_rows": 1}
        job = client.succeed(table(), target="y", candidates=[forest], diagnose=False)
        assert len(client.artifact(job, "model.onnx").content) > 200_000
        stored = pd.read_csv(io.BytesIO(client.artifact(job, "predictions.csv").content))
        rows = {"data": table().head(3).to_dict("records")}
        answer = client.post(f"/v1/jobs/{job['id']}/predict", json=rows).json()
        assert answer["predictions"] == pytest.approx(stored["predicted"][:3].tolist())
        assert blobs._store.list().collect()
        for path in (f"jobs/{job['id']}", f"datasets/{job['spec']['dataset']}"):
            assert client.delete(f"/v1/{path}").is_success
        assert blobs._store.list().collect() == []
    assert not (tmp_path / "data" / "blobs").exists()


def test_a_folder_that_several_remove_at_once_is_gone_for_each(tmp_path):
    blobs = Store(Settings(data_dir=tmp_path)).blobs
    folder = tmp_path / "blobs" / "work"
    for number in range(300):
        (folder / str(number)).mkdir(parents=True)

    def remove(_):
        blobs.remove("work")
        return folder.exists()

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(remove, range(4)))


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
        ("DATABASE_URL", "postgresql://ann:a@hunter2@127.0.0.1/ledger"),
        ("DATABASE_URL", "postgresql://ann:hunter2/ledger"),
        ("BROKER_URL", "redis://:hunter2/a@127.0.0.1/0"),
        ("BROKER_URL", "redis://:1#hunter2@127.0.0.1/0"),
        ("BROKER_URL", "redis://:[hunter2]@127.0.0.1/0"),
        ("BROKER_URL", "redis://:hunter2@127.0.0.1/queue"),
        ("BROKER_URL", "redis://127.0.0.1/0?visibility_timeout=hunter2"),
        ("DATA_DIR", "~hunter2/data"),
        ("MAX_TIME_LIMIT", "inf"),
        ("S3_ENDPOINT", "127.0.0.1:9000"),
    ],
)
def test_a_bad_setting_is_refused_without_being_shown(monkeypatch, name, value):
    monkeypatch.setenv(f"MODELPICK_{name}", value)
    with pytest.raises(ValidationError) as caught:
        Settings()
    assert "hunter2" not in str(caught.value)
