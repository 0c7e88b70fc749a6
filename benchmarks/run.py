#!/usr/bin/env python3
"""Times the workloads plain, on both routes and under compute-sanitizer, side by side.

`all` builds and times. `build` needs no GPU, and leaves a folder in which `time` needs no compiler.
"""

import argparse
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parent / "workloads"
TOOLKIT = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"))
# A run under compute-sanitizer is slow, and its ratio is too large for noise to matter.
SANITIZER_STEPS = "3"
TIMEOUT_S = 300
NVCC_SPELLING = {"-fgpu-rdc": "-rdc=true", "-pthread": "-lpthread"}


class BenchmarkError(Exception):
    pass


def output_of(command: list[str], environment: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=TIMEOUT_S, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchmarkError(f"{shlex.join(command)}: {error}") from error
    output = done.stdout + done.stderr
    if done.returncode != 0:
        raise BenchmarkError(f"{shlex.join(command)} exits with {done.returncode}:\n{output}")
    return output


def flags_for(source: Path, compiler: str) -> list[str]:
    """What a workload needs on the command line, with what its FLAGS line asks for."""
    flags = " ".join(re.findall("^// FLAGS: (.*)", source.read_text(), re.MULTILINE)).split()
    if Path(compiler).name == "nvcc":
        flags = [NVCC_SPELLING.get(flag, flag) for flag in flags]
    elif "-fgpu-rdc" in flags:
        flags.append("--offload-link")
    return ["-std=c++17", "-O3", f"-I{WORKLOADS}", *flags]


def compilers(args: argparse.Namespace) -> dict[str, list[str]]:
    """The command for each build of a workload, but for its files."""
    clang = [
        str(args.prefix / "bin/clang++"),
        f"--cuda-path={TOOLKIT}",
        f"--offload-arch={args.arch}",
        "-Wno-unknown-cuda-version",
        f"-isystem{TOOLKIT}/include/cccl",
        f"-L{TOOLKIT}/lib64",
        "-lcudart",
    ]
    nvcc = [str(TOOLKIT / "bin/nvcc"), f"-arch={args.arch}", "-cudart=shared"]
    builds = {"plain": clang, "checked": [*clang, "-fsanitize-cudamem"], "nvcc": nvcc}
    if not args.no_peers:
        builds["nvcc-memcheck"] = [*nvcc, "-Xptxas", "-sanitize=memcheck"]
    return builds


def children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def workloads(args: argparse.Namespace) -> list[Path]:
    folder = WORKLOADS / "real" if args.real else WORKLOADS
    return [file for file in sorted(folder.glob("*.cu")) if re.search(args.only, file.stem)]


def build(args: argparse.Namespace) -> None:
    for part in ("bin", "lib"):
        (args.folder / part).mkdir(parents=True, exist_ok=True)
    sources = workloads(args)
    with ThreadPoolExecutor(args.jobs) as pool:
        for kind, compiler in compilers(args).items():
            binaries = [args.folder / "bin" / f"{source.stem}.{kind}" for source in sources]
            commands = [
                [*compiler, *flags_for(source, compiler[0]), str(source), "-o", str(binary)]
                for source, binary in zip(sources, binaries, strict=True)
            ]
            start_s = children_seconds()
            list(pool.map(output_of, commands))
            total_mib = sum(binary.stat().st_size for binary in binaries) / 2**20
            print(f"{kind}: {children_seconds() - start_s:.1f} s to compile, {total_mib:.1f} MiB")
    for library in args.prefix.glob("lib/libcudamem*.so*"):
        shutil.copy(library, args.folder / "lib")
    for part in ("lib/cudamem", "libexec/cudamem"):
        shutil.copytree(args.prefix / part, args.folder / part, dirs_exist_ok=True)
    shutil.copy(args.prefix / "bin/cudamem", args.folder / "bin")
    shutil.copy(__file__, args.folder)


def step_ms(args: argparse.Namespace, *command: object) -> float:
    """The median step time that a workload prints once it has verified its result."""
    libraries = [
        args.folder.resolve() / "lib",
        os.environ.get("LD_LIBRARY_PATH"),
        TOOLKIT / "lib64",
    ]
    environment = os.environ | {
        "CUDAMEM_OPTIONS": f"backend=gpu {args.options}",
        "LD_LIBRARY_PATH": ":".join(str(path) for path in libraries if path),
    }
    output = output_of([str(word) for word in command], environment)
    found = re.search(r"median_ms=([\d.]+)", output)
    if not found:
        raise BenchmarkError(f"{command} printed no time:\n{output}")
    return float(found[1])


def measure(args: argparse.Namespace, name: str, sanitizer: str | None) -> list[float]:
    """The plain build's time, then each checker's ratio."""
    stem = args.folder.resolve() / "bin" / name
    commands: list[list[object]] = [[f"{stem}.{kind}"] for kind in ("plain", "checked", "nvcc")]
    commands.append([stem.with_name("cudamem"), "run", "--", f"{stem}.nvcc"])
    # The builds take turns, and each side's best round counts, so that drift favours neither.
    rounds = [[step_ms(args, *command) for command in commands] for _ in range(args.rounds)]
    plain_ms, checked_ms, nvcc_ms, rewritten_ms = map(min, zip(*rounds, strict=True))
    row = [plain_ms, checked_ms / plain_ms, rewritten_ms / nvcc_ms]
    if sanitizer:
        row.append(step_ms(args, sanitizer, f"{stem}.plain", SANITIZER_STEPS) / plain_ms)
        row.append(step_ms(args, sanitizer, f"{stem}.nvcc-memcheck", SANITIZER_STEPS) / nvcc_ms)
    return row


def print_row(*cells: str) -> None:
    print(f"| {cells[0]:14} |", *(f"{cell:>12} |" for cell in cells[1:]), flush=True)


def time(args: argparse.Namespace) -> None:
    binaries = sorted(args.folder.glob("bin/*.checked"))
    names = [binary.stem for binary in binaries if re.search(args.only, binary.stem)]
    if not names:
        raise BenchmarkError(f"{args.folder} has no workload that matches '{args.only}'")
    sanitizer = None
    if not args.no_peers:
        search_path = f"{os.environ['PATH']}:{TOOLKIT}/bin"
        sanitizer = shutil.which("compute-sanitizer", path=search_path)
        if not sanitizer:
            print("compute-sanitizer is not installed, so its columns are left out.\n")

    titles = ["plain, ms", "the flag", "cudamem run"]
    if sanitizer:
        titles += ["memcheck", "compile-time"]
    print_row("workload", *titles)
    print_row("---", *("---:" for _ in titles))
    ratios = []
    for name in names:
        plain_ms, *row = measure(args, name, sanitizer)
        ratios.append(row)
        print_row(name, f"{plain_ms:.3f}", *(f"{ratio:.2f}" for ratio in row))
    means = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print_row("geometric mean", "", *(f"{mean:.2f}" for mean in means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["all", "build", "time"], nargs="?", default="all")
    parser.add_argument("--real", action="store_true", help="those modelled on applications")
    parser.add_argument("--folder", type=Path, help="for the binaries; by default under build/")
    parser.add_argument("--prefix", type=Path, default="build", help="cudamem's build folder")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--only", default="", help="a regular expression on the name")
    parser.add_argument("--no-peers", action="store_true", help="leave out compute-sanitizer")
    parser.add_argument("--options", default="", help="added to CUDAMEM_OPTIONS")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="for building")
    args = parser.parse_args()
    args.folder = args.folder or Path("build/real_workloads" if args.real else "build/workloads")
    try:
        if args.action != "time":
            build(args)
        if args.action != "build":
            time(args)
    except BenchmarkError as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
