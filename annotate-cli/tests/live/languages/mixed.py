"""Python, C++ and two copies of the Rust library, which are in the working directory.

With no argument it takes five steps. With START_METHOD, three workers do so too, and each
ends in its own way.
"""

import ctypes
import multiprocessing
import os
import signal
import sys
from multiprocessing.connection import Connection

import nvtx  # type: ignore


def train() -> None:
    first, kernels = ctypes.CDLL("./a.so"), ctypes.CDLL("./kernels.so")
    for number in range(5):
        with nvtx.annotate("step", domain="train", payload=number):
            first.obey(f"work={number}".encode())
            kernels.launch(ctypes.CDLL("./b.so").obey, b"request")


def work(ending: str, done: Connection) -> None:
    train()
    done.send(ending)
    if ending == "_exit":
        os._exit(0)
    if ending == "SIGTERM":
        signal.pause()


def run_workers() -> None:
    for ending, status in [("join", 0), ("_exit", 0), ("SIGTERM", -signal.SIGTERM)]:
        ours, theirs = multiprocessing.Pipe()
        worker = multiprocessing.Process(target=work, args=(ending, theirs))
        worker.start()
        if ours.recv() == "SIGTERM":
            worker.terminate()
        worker.join()
        assert worker.exitcode == status


if __name__ == "__main__":
    train()
    if len(sys.argv) > 1:
        multiprocessing.set_start_method(sys.argv[1])
        with nvtx.annotate("run workers"):
            run_workers()
