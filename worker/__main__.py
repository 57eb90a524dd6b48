"""`python -P -m worker`: one Celery worker. `modelpick worker` and `modelpick serve` start it."""

import argparse
import gc
import os
import signal

# A fit's numbers must not depend on the machine, and the pool already uses every core. The
# libraries read these as they load.
_ONE_THREAD = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="worker")
    parser.add_argument("--workers", type=int, help="pool processes; the cores by default")
    parser.add_argument("--tethered", action="store_true", help="stop when stdin closes")
    arguments = parser.parse_args()

    # Until the worker has started there is nothing to hand back, and no call for a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Celery prefers these to its configuration, and they would belong to some other application.
    for name in [name for name in os.environ if name.startswith(("CELERY_", "DJANGO_"))]:
        del os.environ[name]
    # Until `serve` has started. Importing makes little garbage, and looking for it is slow.
    gc.disable()

    # Only now, since the libraries read the variables above as they load.
    from worker.app import serve

    serve(arguments.workers, arguments.tethered)


if __name__ == "__main__":
    main()
