"""Trains a model that is written in Rust, on batches from two worker processes.

pip install . && annotate run -- python train.py
"""

from __future__ import annotations

import multiprocessing

import nvtx  # type: ignore
import regression

STEPS = 40


def load(seed: int) -> regression.Batch:
    with nvtx.annotate("load", domain="data"):
        return regression.make_batch(seed, 2000)


def main() -> None:
    model = regression.Model()
    # Leaving this block ends the workers with SIGTERM.
    with multiprocessing.Pool(2) as workers:
        batches = workers.imap(load, range(STEPS))
        for _ in range(STEPS):
            with nvtx.annotate("step", domain="train"):
                with nvtx.annotate("wait for batch", domain="train"):
                    batch = next(batches)
                loss = model.fit(batch, 0.5)
    print(f"loss after {STEPS} steps: {loss:.4f}")


if __name__ == "__main__":
    main()
