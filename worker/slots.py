"""What each pool process is doing, in memory that it shares with the worker's main process.

A process inside native code can report nothing, and a dead one even less. Its slot still says which
unit it held.
"""

import mmap
from collections.abc import Sequence
from ctypes import Structure, c_bool, c_char, c_double, c_int64, sizeof


class Slot(Structure):
    _fields_ = (
        # Written by the pool process.
        ("pid", c_int64),
        ("warm", c_bool),
        ("job_id", c_char * 32),
        # The claim that it holds, or 0.
        ("token", c_int64),
        ("claimed_at", c_double),
        # It is in the engine, where being killed spoils nothing.
        ("computing", c_bool),
        ("checked_at", c_double),
        # When the job's time limit no longer allows this unit.
        ("overdue_at", c_double),
        # Written by the supervisor: the token of a lapsed claim, and of one killed for time.
        ("cancelled", c_int64),
        ("overdue", c_int64),
    )


def shared_slots(count: int) -> Sequence[Slot]:
    """Zeroed, and shared with every process forked after this."""
    return list((Slot * count).from_buffer(mmap.mmap(-1, count * sizeof(Slot))))
