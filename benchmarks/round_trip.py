#!/usr/bin/env python3
"""Tests the lifter alone: PTX goes to IR and back with no checks, and must keep its bits and speed.

`build` compiles each workload twice with nvcc, once with its PTX lifted and emitted. `time` needs
a GPU, and compares the two builds' times and every byte that a copy brought to the host.
"""

import argparse
import os
import re
import shlex
import shutil
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from run import TOOLKIT, WORKLOADS, BenchmarkError, flags_for, output_of, print_row

DIGEST_SOURCE = Path(__file__).resolve().parent / "download_digest.cpp"


def with_round_trip(dry_run: str, rewriter: Path) -> str:
    """nvcc's steps as a shell script, in which the rewriter follows the step that writes PTX."""
    script = ["set -e"]
    for line in dry_run.splitlines():
        step = line.removeprefix("#$ ")
        if setting := re.fullmatch(r"(\w+)=(.*)", step):
            script.append(f"export {setting[1]}={shlex.quote(setting[2])}")
            continue
        script.append(re.sub("^rm ", "rm -f ", step))
        if ptx := re.search(r'/cicc" .* -o ("[^"]*\.ptx")', step):
            script.append(f"{shlex.quote(str(rewriter))} unchecked {ptx[1]} {ptx[1]}")
    return "\n".join(script)


def build_one(args: argparse.Namespace, source: Path) -> None:
    nvcc = [str(TOOLKIT / "bin/nvcc"), f"-arch={args.arch}", "-lineinfo"]
    nvcc += [*flags_for(source, nvcc[0]), str(source), str(DIGEST_SOURCE)]
    nvcc += ["-Xlinker", "--wrap=cudaMemcpy,--wrap=cudaMemcpyAsync", "-o"]
    output_of([*nvcc, str(args.folder / f"{source.stem}.original")])
    steps = output_of([*nvcc, str(args.folder / f"{source.stem}.lifted"), "--dryrun"])
    rewriter = args.prefix / "libexec/cudamem/rewriter"
    print(source.stem, output_of(["bash", "-c", with_round_trip(steps, rewriter)]).strip())


def build(args: argparse.Namespace) -> None:
    args.folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(lambda source: build_one(args, source), args.sources))
    for script in (__file__, Path(__file__).with_name("run.py")):
        shutil.copy(script, args.folder)


def time_and_digest(binary: Path) -> tuple[float, str]:
    output = output_of([str(binary.resolve())])
    found = re.search(r"median_ms=([\d.]+).*digest=(\w+)", output, re.DOTALL)
    if not found:
        raise BenchmarkError(f"{binary} printed no time or no digest:\n{output}")
    return float(found[1]), found[2]


def time(args: argparse.Namespace) -> None:
    print_row("workload", "original, ms", "round trip", "bits")
    ratios = []
    changed = []
    for original in sorted(args.folder.glob("*.original")):
        pair = (original, original.with_suffix(".lifted"))
        rounds = [[time_and_digest(binary) for binary in pair] for _ in range(args.rounds)]
        before, after = zip(*rounds, strict=True)
        digests = {digest for _, digest in before}
        if len(digests) > 1:
            bits = "vary by run"  # The order of atomics, for example.
        elif digests == {digest for _, digest in after}:
            bits = "same"
        else:
            bits = "DIFFERENT"
            changed.append(original.stem)
        ratios.append(min(after)[0] / min(before)[0])
        print_row(original.stem, f"{min(before)[0]:.3f}", f"{ratios[-1]:.3f}", bits)
    print_row("geometric mean", "", f"{statistics.geometric_mean(ratios):.3f}", "")
    if changed:
        raise BenchmarkError(f"the round trip changes the results of {', '.join(changed)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["build", "time"])
    parser.add_argument("sources", type=Path, nargs="*", default=sorted(WORKLOADS.rglob("*.cu")))
    parser.add_argument("--folder", type=Path, default="build/round_trip", help="for the binaries")
    parser.add_argument("--prefix", type=Path, default="build", help="cudamem's build folder")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="for building")
    args = parser.parse_args()
    try:
        (build if args.action == "build" else time)(args)
    except BenchmarkError as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
