"""Lets go of arrays once their copies have finished. The thread sleeps between looks, and ends when it has no work."""

import contextlib
import threading
import time

from xferlab import _core

_PERIOD_S = 0.005
_IDLE_LOOKS = 200  # so that a program which copies often does not start a thread each time


def _release() -> None:
    idle = 0
    while threading.main_thread().is_alive():
        time.sleep(_PERIOD_S)
        idle = 0 if _core.take_finished() else idle + 1
        if idle >= _IDLE_LOOKS and _core.retire_if_idle():
            return


def start() -> None:
    # It is no daemon, since Python may end one inside an array's destructor. No thread starts once Python is exiting.
    with contextlib.suppress(RuntimeError):
        threading.Thread(target=_release, name="xferlab-release", daemon=False).start()
