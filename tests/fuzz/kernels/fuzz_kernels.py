#!/usr/bin/env python3
"""Checks cudamem against a plain C++ reference on generated kernels.

`build` needs no GPU, and leaves a folder in which `judge` needs no compiler.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from generator import generate

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "programs/harness"))
from lifted import lifted_commands  # noqa: E402

# An optimisation level and whether proofs are on.
VARIANTS = {
    "O2": ("-O2", "1"),
    "O2-unproved": ("-O2", "0"),
    "O0": ("-O0", "1"),
    "O0-unproved": ("-O0", "0"),
    "lifted-O2": ("-O2", "1"),  # nvcc's PTX, for the CPU backend.
}
FINDING_STATUS = 66
TIMEOUT_S = 600


def build(folder: Path, prefix: Path, seeds: range, variant: str, architecture: str) -> Path:
    level, proofs = VARIANTS[variant]
    batch = folder / f"{seeds.start}-{variant}"
    batch.mkdir(parents=True, exist_ok=True)
    (batch / "kernels.inc").write_text(generate(seeds))
    clang = [str(prefix / "bin/clang++"), "-fsanitize-cudamem", f"--offload-arch={architecture}"]
    common = ["-std=c++20", "-w", f"-I{batch}", str(HERE / "batch.cu")]
    # The reference gains nothing from being optimised.
    commands = [[*clang, "-Xarch_device", level, *common, "-o", str(batch / "batch")]]
    if variant.startswith("lifted"):
        toolkit = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"))
        clang.append("-fclang-abi-compat=17")  # nvcc mangles `template <auto>` that way.
        commands = lifted_commands(prefix, toolkit, common, clang, batch / "batch", lines=True)
    for command in commands:
        subprocess.run(command, env=os.environ | {"CUDAMEM_PROOFS": proofs}, check=True)
    return batch


def judge(batch: Path, seed: int, backend: str, tally: Counter[str]) -> list[str]:
    """Runs a batch once and gives what went wrong."""
    backend = "cpu" if "lifted" in batch.name else backend
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "findings.jsonl"
        log.touch()
        done = subprocess.run(
            [batch.resolve() / "batch", str(seed)],
            env=os.environ | {"CUDAMEM_OPTIONS": f"backend={backend}:max_reports=0:json='{log}'"},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
            check=False,
        )
        findings = [json.loads(line) for line in log.read_text().splitlines()]
    run = f"{batch.name} seed {seed}"
    if done.returncode != (FINDING_STATUS if findings else 0) or not done.stdout:
        return [
            f"{run}: status {done.returncode} after {done.stdout[-40:]!r}: {done.stderr[-400:]}"
        ]

    problems = []
    owners = {}  # Of the faulty lines.
    aliases = {}
    for row in done.stdout.splitlines():
        name, result, *lines = row.split()
        for line, *others in (map(int, word.split("/")) for word in lines):
            owners[line] = name
            aliases[line] = others if "O2" in batch.name else []
        tally["skipped" if result == "skipped" else "faulty" if lines else "correct"] += 1
        if result == "differs":
            problems.append(f"{name}: results differ; faulty lines: {' '.join(lines)}")
    reported = set()
    for finding in findings:
        line = finding["line"] if finding.get("file", "").endswith("kernels.inc") else None
        reported.add(line)
        if line not in owners or finding["kind"] != "out-of-bounds":
            place = f"{Path(finding.get('file', '')).name}:{finding.get('line')}"
            problems.append(f"false report at {place}: {finding['message']}")
    missed = [line for line in sorted(owners) if reported.isdisjoint([line, *aliases[line]])]
    problems += [f"{owners[line]}: missed line {line}" for line in missed]
    return [f"{run} {problem}" for problem in problems]


def judge_all(
    batches: list[Path], seeds: range, backend: str, jobs: int
) -> tuple[Counter[str], list[str]]:
    runs = [(batch, seed, backend, Counter()) for batch in batches for seed in seeds]
    with ThreadPoolExecutor(jobs) as pool:
        problems = [
            problem for found in pool.map(lambda run: judge(*run), runs) for problem in found
        ]
    return sum((run[-1] for run in runs), Counter()), problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["build", "judge"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--prefix", type=Path, default=Path("build"))
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--first", type=int, default=0, help="the first kernel's seed")
    parser.add_argument("--kernels", type=int, default=100)
    parser.add_argument("--per-batch", type=int, default=50)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument(
        "--launches",
        type=int,
        default=4,
        help="of each kernel; odd ones have bugs, half use graphs",
    )
    parser.add_argument("--backend", choices=["auto", "gpu", "cpu"], default="auto")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()

    if args.step == "build":
        seeds = range(args.first, args.first + args.kernels)
        parts = [seeds[i : i + args.per_batch] for i in range(0, len(seeds), args.per_batch)]
        work = [
            (args.folder, args.prefix, part, variant, args.arch)
            for part in parts
            for variant in args.variants
        ]
        with ThreadPoolExecutor(args.jobs) as pool:
            list(pool.map(lambda item: build(*item), work))
        return 0
    batches = sorted(program.parent for program in args.folder.glob("*/batch"))
    if not batches:
        parser.error(f"{args.folder} has no batches: run the build step first")
    tally, problems = judge_all(batches, range(args.launches), args.backend, args.jobs)
    counts = ", ".join(f"{count} {kind}" for kind, count in sorted(tally.items()))
    print(*problems, f"launches: {counts}; {len(problems)} problems", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
