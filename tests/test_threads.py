import subprocess
import sys
import threading
from concurrent.futures import CancelledError

import pytest

from sumout import cancellable, set_threads
from sumout.threads import checkpoint, spread, thread_count


@pytest.fixture(autouse=True)
def _three_threads():
    set_threads(3)
    yield
    set_threads(None)


def test_the_caller_and_its_helpers_work_at_once_and_start_no_more():
    together = threading.Barrier(3, timeout=30)

    def work(item):
        together.wait()
        return item, thread_count()

    assert spread(work, range(6)) == [(item, 1) for item in range(6)]
    assert thread_count() == 3


def test_the_first_items_error_is_raised_though_a_later_one_fails_sooner():
    failed = threading.Event()

    def work(item):
        if item:
            failed.set()
        failed.wait(30)
        raise ValueError(item)

    with pytest.raises(ValueError, match="0"):
        spread(work, range(2))


@pytest.mark.parametrize("interrupted", range(3))
def test_an_interrupt_stops_every_item_at_its_checkpoint(interrupted):
    together, started = threading.Barrier(3, timeout=30), []

    def work(item):
        started.append(item)
        together.wait()
        while item != interrupted:
            checkpoint()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        spread(work, range(100))
    assert sorted(started) == [0, 1, 2]


def test_work_is_done_though_no_thread_can_start_any_more():
    script = "from sumout.threads import *; import atexit; atexit.register(lambda: print(spread(abs, [-1, -2])))"
    command = [sys.executable, "-c", f"{script}; set_threads(2)"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[1, 2]\n"


@pytest.mark.parametrize("most", [1, 2])
def test_cancelling_reaches_every_thread_and_ends_with_its_block(most):
    stop, done = threading.Event(), []

    def work(item):
        stop.set()
        checkpoint()
        done.append(item)

    with pytest.raises(CancelledError), cancellable(stop):
        spread(work, range(100), most)
    assert done == []
    spread(work, range(100), most)
    assert len(done) == 100
