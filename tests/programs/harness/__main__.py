"""Builds the test programs and judges their runs.

`build` needs no GPU. With --pack its folder needs only Python and the CUDA runtime elsewhere.
"""

import argparse
import os
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from builder import HARNESS, PROGRAMS, Builder, name_of
from gpu import gpu_architecture
from judge import Judge
from outcome import Outcome, State

ALL_SKIPPED_STATUS = 77
DEFAULT_ARCHITECTURE = 90


def summarise(outcomes: Iterable[Outcome]) -> int:
    counts: Counter[State] = Counter()
    for outcome in outcomes:
        counts[outcome.state] += 1
        if outcome.state is not State.PASSED:
            detail = textwrap.indent(outcome.detail.rstrip(), "    ").lstrip()
            print(f"{outcome.state.name} {outcome.name}: {detail}", flush=True)
    print(", ".join(f"{counts[state]} {state.value}" for state in State))
    if counts[State.FAILED] or not counts:
        return 1
    return 0 if counts[State.PASSED] else ALL_SKIPPED_STATUS


def build(args: argparse.Namespace) -> int:
    builder = Builder(
        prefix=args.prefix.resolve(),
        toolkit=args.toolkit.absolute(),
        architecture=args.arch or gpu_architecture() or DEFAULT_ARCHITECTURE,
        folder=args.folder.resolve(),
    )
    if args.pack:
        builder.add_runtime_and_judge()
    work = [
        (source, level)
        for source in sorted(PROGRAMS.glob("*/*.cu"))
        for level in args.levels.split(",")
        if re.search(args.only, name_of(source, level))
    ]
    with ThreadPoolExecutor(args.jobs) as pool:
        return summarise(pool.map(lambda item: builder.build(*item), work))


def judge(args: argparse.Namespace) -> int:
    folder = args.folder.resolve()
    names = sorted(record.stem for record in folder.glob("bin/*.json"))
    chosen = [name for name in names if re.search(args.only, name)]
    with ThreadPoolExecutor(args.jobs) as pool:
        judge_one = Judge(folder, args.backend, args.options, args.timeout).judge
        return summarise(pool.map(judge_one, chosen))


def parse_arguments() -> argparse.Namespace:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("folder", type=Path, help="where the built programs are")
    common.add_argument("--only", default="", help="a regular expression on suite.name.level")
    common.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))

    parser = argparse.ArgumentParser(prog=HARNESS.name, description=__doc__)
    commands = parser.add_subparsers(required=True)

    command = commands.add_parser("build", parents=[common], help="compile what is out of date")
    command.set_defaults(action=build)
    command.add_argument("--prefix", type=Path, default="build", help="cudamem's build folder")
    command.add_argument(
        "--toolkit", type=Path, default=os.environ.get("CUDA_PATH", "/usr/local/cuda")
    )
    command.add_argument("--arch", type=int, help="90 for sm_90; by default, this GPU's")
    command.add_argument("--levels", default="O0,O2")
    command.add_argument("--pack", action="store_true", help="add the runtime and this harness")

    command = commands.add_parser("judge", parents=[common], help="run the built programs")
    command.set_defaults(action=judge)
    command.add_argument("--backend", choices=["gpu", "cpu"], default="gpu")
    command.add_argument("--options", default="", help="added to CUDAMEM_OPTIONS")
    command.add_argument("--timeout", type=float, default=120, help="seconds for each run")
    return parser.parse_args()


if __name__ == "__main__":
    arguments = parse_arguments()
    sys.exit(arguments.action(arguments))
