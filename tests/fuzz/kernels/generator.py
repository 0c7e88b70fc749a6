"""Writes random kernels, one access a line, in the dialect that device.h and reference.h define.

Apart from its faulty accesses a kernel has no undefined behaviour and no race that matters: signed
values stay small, wrapping is unsigned, and no phase reads what another thread writes in it.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager

MAX_LOOP_DEPTH = 2
MAX_DEPTH = 3
WORDS = {"char": 0.25, "short": 0.5, "int": 1, "int2": 2, "int4": 4}
FIXED_WORDS = {"tile": 64, "constants": 64, "globals": 64, "local": 8}


class Kernel:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.name = f"k{seed}"
        self.helpers: list[str] = []
        self.lines: list[str] = []
        self.depth = 0
        self.counters: list[str] = []
        self.names = 0
        self.reads_shared = False
        # Without data in its indices, a kernel may be proved whole.
        self.gathers = self.chance(0.5)
        # Every buffer comes from a table of pointers, and there is no other memory.
        self.is_batched = seed % 5 == 4
        for phase in ("first", "second"):
            self.reads_shared = phase == "second"
            self.phase(phase)

    def text(self) -> str:
        return "\n".join([f"namespace {self.name} {{", *self.helpers, *self.lines, "}", ""])

    def launcher(self) -> str:
        if not self.is_batched:
            return "run"
        return self.pick("runBatched", "runBatched", "runBatchedWithBarrier")

    def pick(self, *options: str) -> str:
        return self.random.choice(options)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def fresh(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def line(self, text: str) -> None:
        self.lines.append("  " * self.depth + text)

    @contextmanager
    def block(self, head: str, tail: str = "}") -> Iterator[None]:
        self.line(f"{head} {{")
        self.depth += 1
        yield
        self.depth -= 1
        self.line(tail)

    def small(self) -> str:
        return self.pick("s.a", "s.b", "s.c", "1", "2", "3", "4", "7", "8")

    def leaf(self) -> str:
        if self.counters and self.chance(0.5):
            return self.pick(*self.counters)
        if self.gathers and self.chance(0.25):
            return self.pick("u", "v")
        return self.pick("x", "x", "tx", "tx", "ty", "bx", "u", "v", "s.n", self.small())

    def number(self, depth: int) -> str:
        if depth == 0 or self.chance(0.15):
            return self.leaf()
        a, b, k = self.number(depth - 1), self.number(depth - 1), self.small()
        return self.pick(
            f"({a} + {b})",
            f"({a} + {k})",
            f"({a} - {b})",
            f"({a} * {k} + {b})",
            f"({a} * {k})",
            f"({a} / {k})",
            f"({a} % {k})",
            f"({a} >> {self.pick('1', '2', '5')})",
            f"({a} {self.pick('&', '|', '^')} {self.pick('1', '3', '12', '31', k, b)})",
            f"{self.pick('min', 'max')}({a}, {b})",
            f"({self.test()} ? {a} : {b})",
        )

    def test(self) -> str:
        a, b = self.number(self.random.randrange(2)), self.leaf()
        return self.pick(
            f"{a} {self.pick('<', '<', '<=', '>', '>=', '!=', '==')} {b}",
            f"{a} < s.n",
            f"unsigned({a}) < unsigned({b})",
        )

    def condition(self) -> str:
        if self.chance(0.3):
            return f"{self.test()} {self.pick('&&', '||')} {self.test()}"
        return self.test()

    def index(self) -> str:
        value = self.number(self.random.randrange(3))
        if self.chance(0.7):
            return value
        return self.pick(
            f"long({value}) * {self.small()} + {self.leaf()}",
            f"unsigned(max({value}, 0))",
            f"(unsigned char)({value})",
            # Clang 22 miscompiles p[(signed char)(i + 56)], with or without cudamem.
            f"(signed char)({value} * s.a * 4)",
            f"int(unsigned({value}) + s.big)",
            f"long(int(unsigned({value}) + s.big)) - long(s.big)",
        )

    def access(self, kind: str, pointer: str, type_: str, index: str) -> None:
        if kind == "add":
            self.line(f"ADD({pointer}, {index}, {self.leaf()});")
            return
        is_load = kind == "load"
        if not self.is_batched and self.chance(0.08):
            helper = self.fresh("helper")
            body = f"return LOAD({type_}, p, i)" if is_load else f"STORE({type_}, p, i)"
            head = f"int {helper}(In" if is_load else f"void {helper}(Out"
            self.helpers.append(f"HELPER {head} p, long i) {{ {body}; }}")
            operation = f"{helper}({pointer}, {index})"
        else:
            operation = f"{kind.upper()}({type_}, {pointer}, {index})"
        self.line(f"acc = acc * 31 + {operation};" if is_load else f"{operation};")

    def global_access(self) -> None:
        kind = self.pick("load", "load", "store", "add")
        loaded = [f"table[{self.leaf()} & 1]"] if self.gathers else []
        pointer = {
            "load": self.pick("in", "in2", "p", f"({self.test()} ? in : in2)", *loaded),
            "store": self.pick("out", "out2", f"({self.test()} ? out : out2)"),
            "add": "sums",
        }[kind]
        if self.is_batched and self.chance(0.9):
            pointer = {"load": self.pick("in", "in2"), "store": "out", "add": "sums"}[kind]
        # p moves by single words, so it is no vector's address.
        type_ = self.pick(
            "int", "int", "int", "char", "short", *["int2", "int4"] * (pointer != "p")
        )
        self.access(kind, pointer, type_, self.index())

    def confined_access(self) -> None:
        """To memory of a fixed size, behind a limit that is right or one too generous."""
        array = self.pick("tile", "tile", "dynamic", "constants", "globals", "local")
        if self.is_batched:
            array = self.pick("constants", "globals")
        if array in ("tile", "dynamic"):
            kind = "load" if self.reads_shared else "store"
        else:
            kind = self.pick("load", "store") if array == "local" else "load"
        type_ = "int" if array == "local" else self.pick("int", "int", "char", "int4")
        count = int(FIXED_WORDS.get(array, 500) / WORDS[type_])
        limit = self.pick(*[str(count)] * 6, *[f"({count} + s.slack)"] * 5, str(count + 1))
        value = self.pick(self.number(2), f"{count} - {self.leaf()}", f"{count} + 2 - tx")
        i = self.fresh("i")
        self.line(f"const int {i} = {value};")
        if self.chance(0.5):
            guard = self.pick(f"{i} >= 0 && {i} < {limit}", f"unsigned({i}) < unsigned({limit})")
            with self.block(f"if ({guard})"):
                self.access(kind, array, type_, i)
        else:
            confined = self.pick(f"unsigned({i}) % {limit}", f"min(max({i}, 0), {limit} - 1)")
            self.access(kind, array, type_, confined)

    def loop(self) -> None:
        i, step = self.fresh("j"), self.small()
        start = self.pick("0", "1", "tx", "ty", "u % 8", *self.counters)
        end = self.pick("s.a", "s.b + 4", "s.n", "tx", "6", "v % 16", *self.counters)
        counter = self.pick("int", "int", "long")
        head = self.pick(
            f"for ({counter} {i} = {start}; {i} {self.pick('<', '<=')} {end}; {i} += {step})",
            f"for ({counter} {i} = {end}; {i} {self.pick('>', '>=')} {start}; {i} -= {step})",
            f"for (unsigned {i} = x; {i} < unsigned(s.n * {step}); {i} += gridDim.x * blockDim.x)",
            f"for (unsigned {i} = s.a; {i} < 100u; --{i})",
            f"for (int {i} = 0; {i} != s.b * 2; {i} += 2)",
            f"for (int {i} = blockDim.x / 2; {i} > 0; {i} >>= 1)",
            f"for (int {i} = 1; {i} < s.n; {i} *= 2)",
        )
        with self.block(head):
            self.counters.append(f"int({i})")
            self.statements()
            self.global_access()
            self.counters.pop()

    def pointer_loop(self) -> None:
        q, end = self.fresh("q"), self.fresh("end")
        step, test = self.random.choice([("1", "!="), (self.small(), "<")])
        start = f"{self.pick('in', 'in2')} + {self.number(1)}"
        head = f"for (In {q} = {start}, {end} = {q} + s.c; {q} {test} {end}; {q} += {step})"
        with self.block(head):
            self.access("load", q, "int", self.pick("0", "1", "-1"))

    def gather(self) -> None:
        variable = self.pick("u", "v")
        self.line(f"{variable} = LOAD(int, {self.pick('in', 'p')}, {self.index()});")
        # An unused load would be optimised away, and its fault with it.
        self.line(f"acc += {variable};")

    def assignment(self) -> None:
        variable = self.pick("u", "v")
        if self.gathers and self.chance(0.6):
            self.gather()
        else:
            self.line(
                self.pick(
                    f"{variable} = {self.number(2)} % 64;",
                    f"{variable} += {self.small()};",
                    f"p += {self.small()};",
                    "{ const In held = p; p = other; other = held; }",
                )
            )

    def branch(self) -> None:
        with self.block(f"if ({self.condition()})"):
            self.statements()
        if self.chance(0.4):
            with self.block("else"):
                self.statements()

    def leave(self) -> None:
        way = self.pick("return", *["break", "continue"] * len(self.counters))
        self.line(f"if ({self.condition()}) {way};")

    def far_store(self) -> None:
        self.line(f"STORE(int, out, s.far + ({self.leaf()} & 63));")

    def statements(self) -> None:
        weights = {
            self.global_access: 8,
            self.confined_access: 6,
            self.assignment: 5,
            self.leave: 2,
            self.pointer_loop: 1,
            self.far_store: 1,
            self.branch: 4 * (self.depth < MAX_DEPTH),
            self.loop: 5 * (self.depth < MAX_DEPTH and len(self.counters) < MAX_LOOP_DEPTH),
        }
        count = self.random.randint(1, 3)
        for statement in self.random.choices(list(weights), list(weights.values()), k=count):
            statement()

    def phase(self, name: str) -> None:
        with self.block(f"PHASE void {name}(PHASE_PARAMETERS)"):
            self.line("const int tx = threadIdx.x, ty = threadIdx.y, bx = blockIdx.x;")
            self.line("const int x = blockIdx.x * blockDim.x + threadIdx.x;")
            self.line("int u = tx, v = s.a;")
            self.line("In p = in, other = in2;")
            if self.gathers:
                self.gather()
            self.statements()
            self.global_access()


def generate(seeds: range) -> str:
    kernels = [Kernel(seed) for seed in seeds]
    names = " ".join(f"KERNEL({kernel.name}, {kernel.launcher()})" for kernel in kernels)
    return "".join(kernel.text() for kernel in kernels) + f"#define ALL_KERNELS {names}\n"
