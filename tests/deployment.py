"""`modelpick api` and `modelpick worker` as separate processes, and the faults that hit them."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil

from schemas.settings import Settings
from store import Store
from tests.servers import PostgreSQL, Redis
from tests.serving import MODELPICK, Client, environment, free_port


class Role:
    """One command, in a process group of its own."""

    def __init__(self, arguments, settings, log):
        self.arguments, self.settings, self.log = arguments, settings, log
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [MODELPICK, *self.arguments],
                env=environment(**self.settings),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def children(self):
        return psutil.Process(self.process.pid).children()

    def signal_all(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        if self.process.returncode is None:
            self.signal_all(signal.SIGKILL)
            self.process.wait()


class Deployment:
    def __init__(self, folder, processes, settings, redis, postgres):
        self.redis, self.postgres = redis, postgres
        self.settings = {"data_dir": folder / "data", **settings}
        self.log = folder / "log"
        self.store = Store(Settings(**self.settings))
        port = free_port()
        self.client = Client(base_url=f"http://127.0.0.1:{port}", timeout=120)
        self.api = Role(["api", f"--port={port}"], self.settings, self.log)
        self.workers = [
            Role(["worker", f"--workers={count}"], self.settings, self.log) for count in processes
        ]
        self.worker = self.workers[0]

    def close(self):
        for role in (self.api, *self.workers):
            role.kill()
        self.client.close()
        self.store.close()

    def kill_a_pool_process(self):
        with suppress(psutil.Error):
            for child in self.worker.children()[:1]:
                child.kill()

    def kill_a_worker(self):
        self.worker.kill()
        self.worker.start()

    def stop_a_worker(self):
        self.worker.process.terminate()
        self.worker.process.wait(30)
        self.worker.start()

    def kill_the_api(self):
        self.api.kill()
        self.api.start()

    def kill_everything(self):
        roles = (self.api, *self.workers)
        servers = [server for server in (self.redis, self.postgres) if server]
        for role in roles:
            role.kill()
        for server in servers:
            server.crash()
        for part in (*servers, *roles):
            part.start()

    def pause_a_worker_past_its_lease(self):
        self.worker.signal_all(signal.SIGSTOP)
        time.sleep(self.settings["lease_seconds"] + 1.5)
        self.worker.signal_all(signal.SIGCONT)

    def deliver_messages_twice(self):
        for state in ("running", "queued"):
            for job in self.store.jobs.page(owner="", limit=20, state=state).items:
                self.store.queue.publish(job.id)
                self.store.queue.publish(job.id)

    def flush_the_queue(self):
        if self.redis:
            self.redis.flush()
        else:
            while self.store.queue.take():
                pass

    def restart_redis(self):
        self.redis.crash()
        self.redis.start()

    def restart_postgresql(self):
        self.postgres.crash()
        self.postgres.start()


FAULTS = (
    "kill_a_pool_process",
    "kill_a_worker",
    "stop_a_worker",
    "kill_the_api",
    "kill_everything",
    "pause_a_worker_past_its_lease",
    "deliver_messages_twice",
    "flush_the_queue",
)
SERVER_FAULTS = ("restart_redis", "restart_postgresql")


@contextmanager
def deployed(folder, on_servers, processes=(2,), **settings):
    """A worker for each count in `processes`, on Redis and PostgreSQL or on the folder alone."""
    with ExitStack() as stack:
        redis = postgres = None
        if on_servers:
            redis, postgres = stack.enter_context(Redis()), stack.enter_context(PostgreSQL())
            settings |= {"broker_url": redis.url, "database_url": postgres.new_database()}
        deployment = Deployment(folder, processes, settings, redis, postgres)
        stack.callback(deployment.close)
        deployment.client.wait_until("/readyz")
        yield deployment
