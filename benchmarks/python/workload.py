"""Shared support for the workloads: timing, and the line that gives the result."""

import statistics
import sys
import time
from collections.abc import Callable


def median_ms(reps: int, step: Callable[[], object], synchronize: Callable[[], None]) -> float:
    times = []
    synchronize()
    for _ in range(reps):
        start = time.perf_counter()
        step()
        synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main(name: str, run: Callable[[int], float]) -> None:
    """run(reps) sets up, warms up, verifies, times and returns the median step time."""
    reps = sys.argv[1] if len(sys.argv) > 1 else "15"
    if not reps.isdigit() or int(reps) < 1:
        print(f"usage: {sys.argv[0]} [reps >= 1]", file=sys.stderr)
        sys.exit(2)
    print(f"{name} median_ms={run(int(reps)):.4f}")
