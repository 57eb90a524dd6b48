"""Real Redis, PostgreSQL and S3 servers on loopback, which a test may kill and start again."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psycopg
import pytest
import redis

from tests.serving import free_port


def program(name):
    """Debian keeps PostgreSQL's programs off the path, and `.ci/run` puts others in `.tools`."""
    folders = [
        os.environ["PATH"],
        Path(__file__).parents[1] / ".tools" / "bin",
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
    ]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if found is None:
        pytest.skip(f"{name} is not installed.")
    return found


def eventually(condition, seconds=60, ignoring=()):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(*ignoring):
            if value := condition():
                return value
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


class Server:
    user = None
    # Ends it at once, with no chance to save.
    crash_signal = signal.SIGKILL

    def __init__(self):
        # Not under pytest's folder, which another user could not enter.
        self.folder = Path(tempfile.mkdtemp(prefix="modelpick-test-"))
        self.port = free_port()
        self.process = None

    def __enter__(self):
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def spawn(self, command):
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                command, cwd=self.folder, user=self.user, stdout=log, stderr=log
            )

    def start(self):
        def started():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            return self.answers()

        self.process = self.spawn(self.command())
        eventually(started, 120, ignoring=(redis.RedisError, psycopg.Error, httpx.HTTPError))

    def crash(self):
        if self.process is not None:
            self.process.send_signal(self.crash_signal)
            self.process.wait()


class Redis(Server):
    def __init__(self, arguments=("--save", ""), password=None):
        super().__init__()
        self.arguments = arguments
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}/0"

    def command(self):
        local = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [program("redis-server"), *self.arguments, *local]

    def answers(self):
        with redis.Redis.from_url(self.url) as client:
            return client.ping()

    def flush(self):
        with redis.Redis.from_url(self.url) as client:
            client.flushall()


class PostgreSQL(Server):
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    crash_signal = signal.SIGQUIT

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        made = self.spawn([program("initdb"), *options, "--no-sync", "data"])
        assert made.wait() == 0, (self.folder / "log").read_text()
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.folder / "data" / "pg_hba.conf").write_text(rules)

    def command(self):
        return [program("postgres"), "-D", "data", "-h", "127.0.0.1", f"-p{self.port}", "-k", ""]

    def answers(self):
        self.execute("SELECT 1")
        return True

    def execute(self, statement):
        url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, name=None, user=None, password=None):
        """The URL of an empty database, for a user who owns nothing else."""
        name = name or f"ledger_{secrets.token_hex(4)}"
        user, password = user or name, password or secrets.token_hex(8)
        self.execute(f"CREATE USER {user} PASSWORD '{password}'")
        self.execute(f"CREATE DATABASE {name} OWNER {user}")
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{name}"


class S3(Server):
    """SeaweedFS."""

    access_key, secret_key = "modelpick", secrets.token_hex(16)

    def prepare(self):
        keys = {"accessKey": self.access_key, "secretKey": self.secret_key}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.ports = {"s3.port": self.port}
        for name in ("master.port", "volume.port", "filer.port"):
            self.ports[name] = free_port()
        self.ports |= {f"{name}.grpc": free_port() for name in self.ports}

    def command(self):
        return [
            *(program("weed"), "-logtostderr", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-dir=.", "-master.telemetry=false", "-master.peers=none"),
            *("-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=0"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            f"-s3.localSocket={self.folder}/s3.sock",
            f"-filer.localSocket={self.folder}/filer.sock",
            *(f"-{name}={port}" for name, port in self.ports.items()),
        ]

    def answers(self):
        # The filer shows each folder under /buckets as a bucket.
        url = f"http://127.0.0.1:{self.ports['filer.port']}/buckets/blobs/first"
        # It takes one write at once, and then none until it is 15 s old.
        written = [httpx.post(url, files={"file": b"."}, trust_env=False) for _ in range(2)]
        httpx.get(f"http://127.0.0.1:{self.port}/status", trust_env=False)
        return all(each.is_success for each in written)

    def crash(self):
        super().crash()
        # It has no option to put these anywhere else.
        for port in self.ports.values():
            for socket in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                socket.unlink()

    def new_storage(self):
        """The settings for an empty prefix."""
        return {
            "storage_url": f"s3://blobs/{secrets.token_hex(4)}",
            "s3_endpoint": f"http://127.0.0.1:{self.port}",
            "s3_access_key": self.access_key,
            "s3_secret_key": self.secret_key,
        }
