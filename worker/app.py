"""The Celery application: one task, on a prefork pool."""

import gc
import multiprocessing
import time
from contextlib import chdir
from functools import cache
from tempfile import gettempdir
from typing import Any
from urllib.parse import urlsplit

from billiard.process import current_process
from billiard.util import get_logger
from celery import Celery, bootsteps, signals
from celery.utils.sysinfo import cpu_budget
from celery.worker import WorkController
from kombu.serialization import disable_insecure_serializers

from schemas import logs
from schemas.settings import Settings
from store.queue import QUEUE, QUEUE_FOLDER, TASK
from worker.slots import shared_slots
from worker.spare import Spare
from worker.supervisor import Supervisor
from worker.tasks import Tasks
from worker.warming import warm_up_after_fork, warm_up_before_fork


class MaintainProcesses(bootsteps.StartStopStep):  # type: ignore[misc]
    requires = ("celery.worker.components:Pool",)

    def __init__(self, worker: Any, spare: Spare, **options: object) -> None:
        super().__init__(worker, **options)
        self._spare = spare

    def register_with_event_loop(self, worker: Any, hub: Any) -> None:
        def maintain() -> None:
            # Celery often hears of a death just before it can be confirmed, and then waits 5 s.
            worker.pool.maintain_pool()
            self._spare.maintain()

        hub.call_repeatedly(0.2, maintain)


def serve(processes: int | None, tethered: bool) -> None:
    """Take work until SIGTERM or SIGINT."""
    settings = Settings()
    logs.configure(settings.log_level)
    get_logger().propagate = True
    processes = processes or cpu_budget(use_cgroup_quota=True).count
    *slots, spare_slot = shared_slots(processes + 1)
    warm_up_before_fork(settings)
    started = time.time()

    @cache
    def tasks() -> Tasks:
        """Made in each pool process, since no connection may cross a fork."""
        return Tasks(settings, slots[current_process().index], started)

    def start_process(**_: object) -> None:
        tasks().start()
        warm_up_after_fork(settings, slots[current_process().index])

    def keep_logging(**_: object) -> None:
        """Celery leaves logging alone if anything at all answers this signal."""

    def run_task(job_id: str) -> None:
        tasks().take(job_id)

    signals.setup_logging.connect(keep_logging)
    signals.worker_process_init.connect(start_process)
    # billiard unlinks its files at once, but a folder of its own would outlast a kill.
    multiprocessing.current_process()._config["tempdir"] = gettempdir()  # type: ignore[attr-defined]
    disable_insecure_serializers(allowed=["json"])
    spare = Spare(settings, slots, started, spare_slot)
    supervisor = Supervisor(settings, slots, spare)
    # While it sets up, Celery imports from the current folder, which is the user's.
    with chdir("/"):
        app = Celery("modelpick", fixups=[])
        app.conf.update(configuration(settings, processes))
        app.steps["worker"].add(MaintainProcesses)
        app.task(name=TASK)(run_task)
        worker = WorkController(
            app=app,
            concurrency=processes,
            spare=spare,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
    # Frozen objects are never scanned, so the pool's processes go on sharing their pages.
    gc.freeze()
    gc.enable()
    supervisor.start(tethered)
    worker.start()
    supervisor.hand_back_and_exit(status=1)


def configuration(settings: Settings, processes: int) -> dict[str, Any]:
    broker: dict[str, Any]
    if settings.broker_url is None:
        broker = {
            # kombu wants a host name even where there is no host.
            "broker_url": "localhost",
            "broker_transport": "worker.transport:Transport",
            "broker_transport_options": {
                "folder": str(settings.data_dir / QUEUE_FOLDER),
                "processes": processes,
            },
        }
    else:
        url = settings.broker_url.get_secret_value()
        # Unless it is given some TLS option, kombu accepts any certificate.
        unverified = url.startswith("rediss:") and "ssl_" not in urlsplit(url).query
        broker = {
            "broker_url": url,
            "broker_use_ssl": unverified and {"ssl_cert_reqs": "required"},
            "worker_disable_prefetch": True,
            "broker_transport_options": {
                # The ledger sends a message again if it must, so Redis need keep no copy.
                "ack_emulation": False,
                "priority_steps": [0],
                "socket_timeout": 10,
                "socket_connect_timeout": 3,
                "socket_keepalive": True,
            },
        }
    return broker | {
        "accept_content": ["json"],
        "task_default_queue": QUEUE,
        "task_ignore_result": True,
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "broker_channel_error_retry": True,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
        "worker_enable_prefetch_count_reduction": False,
        "worker_enable_remote_control": False,
        "worker_detect_quorum_queues": False,
        "worker_disable_rate_limits": True,
        "worker_pool_start_method": "fork",
        "worker_proc_alive_timeout": 60,
    }
