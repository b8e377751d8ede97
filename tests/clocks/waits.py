"""waits.py NAME: Python's own waits under the simulated clock, with computing off."""

import asyncio
import queue
import subprocess
import sys
import threading
import time

from mpi4py import MPI


def event_loop():
    start = MPI.Wtime()
    asyncio.run(asyncio.sleep(0.1))
    assert 0.1 <= MPI.Wtime() - start < 0.11


def child():
    subprocess.run(["sleep", "0.5"], timeout=30, check=True)


def overdue_child():
    try:
        subprocess.run(
            ["sh", "-c", "while echo; do sleep 0.01; done"],
            timeout=0.3,
            capture_output=True,
            check=True,
        )
    except subprocess.TimeoutExpired:
        return
    raise AssertionError("the child did not time out")


def busy_thread():
    done = threading.Event()

    def spin():
        while not done.is_set():
            pass

    threading.Thread(target=spin, daemon=True).start()
    MPI.COMM_WORLD.Barrier()
    start = MPI.Wtime()
    for _ in range(20):
        MPI.COMM_WORLD.Barrier()
    assert abs(MPI.Wtime() - start - 20 * 25e-6) < 5e-5

    # The program's own timeouts still count beside that thread.
    start = time.monotonic()
    try:
        queue.Queue().get(timeout=0.05)
    except queue.Empty:
        done.set()
    assert 0.05 <= time.monotonic() - start < 0.06


globals()[sys.argv[1]]()
