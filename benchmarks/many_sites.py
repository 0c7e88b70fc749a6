#!/usr/bin/env python3
"""One kernel with many faulty lines: how its compile time grows, and whether each is reported.

`build` needs no GPU, and leaves a folder in which `run` needs no compiler.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

FINDING_STATUS = 66
HEAD = """__global__ void touch(int* data, const int* first) {
  const int i = *first + threadIdx.x;
"""
TAIL = """}
int main() {
  int *data, *first, end = 1000;
  if (cudaMalloc(&data, end * sizeof(int)) || cudaMalloc(&first, sizeof(int))) return 1;
  if (cudaMemcpy(first, &end, sizeof end, cudaMemcpyHostToDevice)) return 1;
  touch<<<4, 64>>>(data, first);
  return cudaDeviceSynchronize();
}
"""


def processor_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def build(args: argparse.Namespace, sites: int) -> bool:
    args.folder.mkdir(parents=True, exist_ok=True)
    source = args.folder / f"sites{sites}.cu"
    lines = (f"  data[i * {1 + site % 7} + {site * 449}] = {site};\n" for site in range(sites))
    source.write_text(HEAD + "".join(lines) + TAIL)
    clang = [f"{args.prefix}/bin/clang++", f"--offload-arch={args.arch}", "-O2", "-w", str(source)]
    plain = processor_seconds([*clang, "-c", "-o", os.devnull])
    checked = processor_seconds([*clang, "-fsanitize-cudamem", "-o", str(source.with_suffix(""))])
    print(f"{sites} accesses compile in {checked:.1f} s checked and {plain:.1f} s plain")
    return True


def run(args: argparse.Namespace, sites: int) -> bool:
    program = args.folder.resolve() / f"sites{sites}"
    log = program.with_suffix(".jsonl")
    log.write_text("")
    start = time.monotonic()
    environment = os.environ | {"CUDAMEM_OPTIONS": f"max_reports=0:json='{log}'"}
    status = subprocess.run([program], env=environment, check=False).returncode
    seconds = time.monotonic() - start
    lines = {json.loads(finding)["line"] for finding in log.read_text().splitlines()}
    print(f"{len(lines)} of {sites} faulty lines are reported in {seconds:.1f} s")
    return status == FINDING_STATUS and len(lines) == sites


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["build", "run"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--prefix", type=Path, default="build", help="cudamem's build folder")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--sites", type=int, nargs="+", default=[1000, 10_000])
    args = parser.parse_args()
    step = build if args.action == "build" else run
    failures = [sites for sites in args.sites if not step(args, sites)]
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
