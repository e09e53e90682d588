"""Random SASS with virtual and physical registers, and what each thread of it must compute."""

import random
from collections.abc import Callable

MASK = 0xFFFFFFFF
State = dict[str, int]
Step = Callable[[State], None]


class Program:
    """`text` is a kernel `k(unsigned* out)` that stores `outputs` for each thread."""

    def __init__(self, seed: int, arch: str) -> None:
        self.random = random.Random(seed)
        self.lines: list[str] = []
        self.count = 0
        self.add = "IADD3 {}, PT, PT, {}, {}, RZ" if arch == "sm_120" else "IADD3 {}, {}, {}, RZ"
        pick = self.random.randint
        self.scalars = [self.declare("R") for _ in range(pick(2, 30))]
        self.pairs = [self.declare("R", 2) for _ in range(pick(1, 4))]
        self.words = self.scalars + [f"{pair}[{i}]" for pair in self.pairs for i in (0, 1)]
        self.words += [f"R{number}" for number in self.random.sample(range(2, 14), pick(0, 10))]
        self.flags = [self.declare("P") for _ in range(pick(1, 9))]
        self.flags += [f"P{number}" for number in self.random.sample(range(7), pick(0, 6))]
        self.uniforms = [self.declare("UR") for _ in range(self.random.choice([1, 2, 70]))]
        self.outputs = self.words

        self.lines.append(".reg %id, R\nS2R %id, SR_TID.X")
        self.steps = [self.start(name) for name in self.words]
        self.steps += [self.compare(name, "") for name in self.flags]
        self.steps += [self.start_uniform(name) for name in self.uniforms]
        self.callee = self.lines_apart(lambda: self.block(4, depth=3))
        self.steps.append(self.block(pick(10, 40), depth=0))
        self.steps += [self.add_uniform(name) for name in self.uniforms]
        self.store()
        self.lines += ["EXIT", "$k$callee:", *self.callee[0], "RET.REL.NODEC R14 0x0"]
        self.text = f".target {arch}\n.kernel k\n.param out, 8\n" + "\n".join(self.lines) + "\n"

    def expected(self, thread: int) -> list[int]:
        state = {"%id": thread}
        for step in self.steps:
            step(state)
        return [state[name] for name in self.outputs]

    def fresh(self, stem: str) -> str:
        self.count += 1
        return f"{stem}{self.count}"

    def declare(self, kind: str, width: int = 1) -> str:
        name = self.fresh("%x")
        self.lines.append(f".reg {name}, {kind}, {width}")
        return name

    def lines_apart(self, write: Callable[[], Step]) -> tuple[list[str], Step]:
        lines, self.lines = self.lines, []
        step = write()
        lines, self.lines = self.lines, lines
        return lines, step

    def emit(self, guard: str, line: str, result: Callable[[State], State]) -> Step:
        self.lines.append(f"@{guard} {line}" if guard else line)

        def step(state: State) -> None:
            if not guard or state[guard.lstrip("!")] != guard.startswith("!"):
                state.update(result(state))

        return step

    def start(self, name: str) -> Step:
        factor = self.random.getrandbits(30)
        line = f"IMAD {name}, %id, {factor}, %id"
        return self.emit("", line, lambda s: {name: s["%id"] * (factor + 1) & MASK})

    def start_uniform(self, name: str) -> Step:
        value = self.random.getrandbits(30)
        return self.emit("", f"UMOV {name}, {value}", lambda _: {name: value})

    def add_uniform(self, name: str) -> Step:
        to = self.random.choice(self.words)
        return self.emit("", self.add.format(to, to, name), lambda s: {to: s[to] + s[name] & MASK})

    def compare(self, name: str, guard: str) -> Step:
        a, b = self.random.choices(self.words, k=2)
        line = f"ISETP.LT.U32.AND {name}, PT, {a}, {b}, PT"
        return self.emit(guard, line, lambda s: {name: s[a] < s[b]})

    def multiply(self, to: str, guard: str, sources: list[str]) -> Step:
        a, b, c = sources
        line = f"IMAD {to}, {a}, {b}, {c}"
        return self.emit(guard, line, lambda s: {to: s[a] * s[b] + s[c] & MASK})

    def widen(self, guard: str) -> Step:
        to, addend = self.random.choices(self.pairs, k=2)
        a, b = self.random.choices(self.scalars, k=2)

        def result(s: State) -> State:
            total = s[a] * s[b] + s[f"{addend}[0]"] + (s[f"{addend}[1]"] << 32)
            return {f"{to}[0]": total & MASK, f"{to}[1]": total >> 32 & MASK}

        return self.emit(guard, f"IMAD.WIDE.U32 {to}, {a}, {b}, {addend}", result)

    def through_temporary(self, guard: str) -> Step:
        temporary = self.declare("R")
        first = self.multiply(temporary, guard, self.random.choices(self.words, k=3))
        between = self.multiply(self.random.choice(self.words), "", self.words[-3:])
        last = self.multiply(self.random.choice(self.words), guard, [temporary, *self.words[:2]])
        return sequence([first, between, last])

    def branch(self, depth: int) -> Step:
        flag, label = self.random.choice(self.flags), self.fresh("skip")
        self.lines.append(f"@{flag} BRA {label}")
        body = self.block(self.random.randint(1, 5), depth + 1)
        self.lines.append(f"{label}:")
        return lambda state: None if state[flag] else body(state)

    def loop(self, depth: int) -> Step:
        left, again, label = self.declare("R"), self.declare("P"), self.fresh("loop")
        rounds = self.random.randint(1, 3)
        self.lines += [f"MOV {left}, {rounds}", f"{label}:"]
        body = self.block(self.random.randint(1, 6), depth + 1)
        self.lines += [self.add.format(left, left, -1), f"ISETP.NE.AND {again}, PT, {left}, RZ, PT"]
        self.lines.append(f"@{again} BRA {label}")
        return sequence([body] * rounds)

    def call(self) -> Step:
        label = self.fresh("back")
        self.lines += [f"MOV R14, {label}", "MOV R15, RZ", "CALL.REL.NOINC $k$callee", f"{label}:"]
        return self.callee[1]

    def statement(self, depth: int) -> Step:
        guard = self.random.choice(["", "", "!"]) + self.random.choice(self.flags)
        guard = self.random.choice(["", guard])
        kind = self.random.randrange(9 if depth < 3 else 6)
        if kind < 2:
            to, *sources = self.random.choices(self.words, k=4)
            return self.multiply(to, guard, sources)
        choices: list[Callable[[], Step]] = [
            lambda: self.compare(self.random.choice(self.flags), guard),
            lambda: self.widen(guard),
            lambda: self.through_temporary(guard),
            lambda: self.add_uniform(self.random.choice(self.uniforms[:2])),
            lambda: self.branch(depth),
            lambda: self.loop(depth),
            self.call,
        ]
        return choices[kind - 2]()

    def block(self, size: int, depth: int) -> Step:
        return sequence([self.statement(depth) for _ in range(size)])

    def store(self) -> None:
        self.lines += [".reg %out, R, 2", ".reg %memory, UR, 2", "LDC.64 %out, c[0x0][out]"]
        load = "LDCU.64" if "PT, PT" in self.add else "ULDC.64"
        self.lines.append(f"{load} %memory, c[0x0][globalDescriptor]")
        self.lines.append(f"IMAD.WIDE.U32 %out, %id, {4 * len(self.outputs)}, %out")
        for index, name in enumerate(self.outputs):
            self.lines.append(f"STG.E desc[%memory][%out.64+{4 * index}], {name}")


def sequence(steps: list[Step]) -> Step:
    def run(state: State) -> None:
        for step in steps:
            step(state)

    return run
