"""Finds the Python strings that went into a generated source file, so reports can name them."""

import ast
import difflib
import functools
import linecache
import os
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType, ModuleType

from . import runtime

_INSTALLED = re.compile(r"/(site-packages|dist-packages|lib(64)?/python3[^/]*|lib/cudamem/python)/")
_MAY_HOLD_KERNELS = re.compile(r"__global__|__device__|Kernel\(")


@dataclass(frozen=True)
class Literal:
    file: str
    texts: list[str]
    lines: list[int]  # Of each text, in the file.


def _bare(text: str) -> str:
    return text.strip().rstrip(";")  # CuPy ends an operation with one.


def _literal_at(file: str, source: list[str], node: ast.expr) -> Literal:
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    value = "".join(str(part.value) if isinstance(part, ast.Constant) else "\0" for part in parts)
    texts = [_bare(text) for text in value.split("\n")]
    lines = []
    line, last = node.lineno, node.end_lineno or node.lineno
    for text in texts:
        # Escapes, and strings side by side, can put a line of the value anywhere in the literal.
        start = re.split(r"[\0{}\\\"']", text)[0]
        line = next((n for n in range(line, last + 1) if start in source[n - 1]), line)
        lines.append(line)
        line = min(line + (text != ""), last)
    return Literal(file, texts, lines)


@functools.cache
def _literals_in(file: str) -> list[Literal]:
    source = [] if _INSTALLED.search(file) else linecache.getlines(file)
    if not any(_MAY_HOLD_KERNELS.search(line) for line in source):
        return []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse("".join(source))
    except (SyntaxError, ValueError):
        return []
    return [
        _literal_at(file, source, node)
        for node in ast.walk(tree)
        if isinstance(node, ast.JoinedStr)
        or (isinstance(node, ast.Constant) and isinstance(node.value, str))
    ]


def _files() -> Iterator[str]:
    """The callers' come first. A notebook's cells are only among those."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame.f_code.co_filename
        frame = frame.f_back
    for module in list(sys.modules.values()):
        # Looking into another type of module could make it load.
        if type(module) is ModuleType and isinstance(file := vars(module).get("__file__"), str):
            yield file


@dataclass(frozen=True)
class Match:
    literal: Literal
    score: int  # The letters in its lines that the source has, less those in the others.
    pairs: list[tuple[int, int]]  # Indices of lines, in the literal and in the source.


def _match(literal: Literal, texts: list[str]) -> Match:
    matcher = difflib.SequenceMatcher(None, literal.texts, texts, autojunk=False)
    same = [literal.texts[a + i] for a, _, n in matcher.get_matching_blocks() for i in range(n)]
    # Lines that stand in for as many others have had values put in.
    pairs = [
        pair
        for _, a, a_end, b, b_end in matcher.get_opcodes()
        if a_end - a == b_end - b
        for pair in zip(range(a, a_end), range(b, b_end), strict=True)
    ]
    return Match(literal, 2 * sum(map(len, same)) - sum(map(len, literal.texts)), pairs)


def origins_of(source: str) -> dict[int, tuple[str, int]]:
    """The Python file and line for each of the source's lines that has one."""
    texts = [_bare(text) for text in source.split("\n")]
    present = {text for text in texts if len(text) > 1}
    matches = [
        _match(literal, texts)
        for file in dict.fromkeys(_files())
        for literal in _literals_in(file)
        if not present.isdisjoint(literal.texts)
    ]
    origins: dict[int, tuple[str, int]] = {}
    for match in sorted(matches, key=lambda match: -match.score):
        for ours, theirs in match.pairs if match.score >= 0 else []:
            origins.setdefault(theirs + 1, (match.literal.file, match.literal.lines[ours]))
    return origins


def trace_to_strings(generated_file: str, source: str) -> None:
    set_origin = runtime.function("__cudamem_python_set_origin")
    for generated_line, (file, line) in origins_of(source).items():
        set_origin(os.fsencode(generated_file), generated_line, os.fsencode(file), line)
