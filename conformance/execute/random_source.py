"""Writes a random kernel in the C++ of twins.h, with no undefined behaviour.

Each value that is assigned goes into a hash, so a wrong bit shows even where it is overwritten.
"""

import random
import re

TYPES = ["u32", "u64", "f32", "f64"]
VARIABLES = {kind: [f"{kind}_{number}" for number in range(3)] for kind in TYPES}

# `{T}` is an expression of the same type, `{S}` names its signed twin, and `{W}` is its width.
INTEGER = [
    *(f"({{T}} {operator} {{T}})" for operator in "++--**&|^"),
    *("({T} * {T} + {T})", "({T} + {T} - {T})", "(~{T})", "(-{T})", "({T} & ~{T} | {T})"),
    *("({T} << {u32} % {W})", "({T} >> {u32} % {W})", "({S}({T}) >> {u32} % {W})"),
    *("({T} / divisor({T}))", "({T} % divisor({T}))"),
    *("({S}({T}) / divisor({S}({T})))", "({S}({T}) % divisor({S}({T})))"),
    *("least({T}, {T})", "most({T}, {T})", "least({S}({T}), {S}({T}))", "most({S}({T}), {S}({T}))"),
    *("high_product({T}, {T})", "high_product({S}({T}), {S}({T}))"),
    *("short({T})", "(unsigned short)({T})", "(signed char)({T})", "(unsigned char)({T})"),
    *("to_{S}_{mode}({f32})", "to_{S}_{mode}({f64})", "{test}"),
]
FLOAT = [
    *(f"({{T}} {operator} {{T}})" for operator in "++--**"),
    *("add_{mode}({T}, {T})", "mul_{mode}({T}, {T})", "fma_{mode}({T}, {T}, {T})"),
    *("fma_rn({T}, {T}, {T})", "div_{mode}({T}, {T})", "sqrt_{mode}(magnitude({T}))"),
    *("(-{T})", "magnitude({T})", "down({T})", "up({T})", "inward({T})", "nearest({T})"),
    *("minimum({T}, {T})", "maximum({T}, {T})", "i32({u32})", "{u32}", "short({u32})"),
]
OPERATIONS = {
    "u32": [
        *INTEGER,
        *("{u64}", "({u64} >> 32)", "bits({f32})", "to_u32_{mode}({f32})", "count_ones({u64})"),
        *("leading_zeros({u32})", "leading_zeros({u64})", "first_one({T})", "reverse({T})"),
        *("permute({T}, {T}, {T})", "funnel({T}, {T}, {T})", "distance({T}, {T}, {T})"),
    ],
    "u64": [
        *INTEGER,
        *("{u32}", "i32({u32})", "bits({f64})", "to_u64_{mode}({f32})", "to_u64_{mode}({f64})"),
        *("(u64({u32}) * {u32} + {T})", "(i64(i32({u32})) * i32({u32}))"),
    ],
    "f32": [
        *FLOAT,
        *("to_f32_{mode}({f64})", "to_f32_{mode}({u32})", "to_f32_{mode}({u64})"),
        *("to_f32_{mode}(i32({u32}))", "to_f32_{mode}(i64({u64}))"),
        *("through_half({T})", "half_product({T}, {T})"),
    ],
    "f64": [*FLOAT, "{f32}", "to_f64_{mode}({u64})", "to_f64_{mode}(i64({u64}))"],
}
COMPARED = ["{u32}", "{u64}", "{f32}", "{f64}", "i32({u32})", "i64({u64})", "({u32} % 4)"]
ELEMENTS = {
    "u32": ["u32", "short", "unsigned char", "signed char"],
    "u64": ["u64"],
    "f32": ["f32"],
    "f64": ["f64"],
}


class Writer:
    def __init__(self, seed: int) -> None:
        self.name = f"kernel_{seed}"
        self.chance = random.Random(seed)
        self.functions: dict[str, str] = {}  # by the type that each takes and returns
        self.array_type: str | None = None
        self.counters: list[str] = []

    def constant(self, kind: str) -> str:
        if kind[0] == "f":
            scale = self.chance.choice([1, 1, 1, 100, 1e-38, 1e30])
            return repr(self.chance.choice([0.5, 1.0, 3.0, self.chance.uniform(-9, 9) * scale]))
        width = self.chance.choice([2, 5, 8, 16, int(kind[1:])])
        choices = [self.chance.getrandbits(width), (1 << width) - 1, 1 << width - 1]
        return f"{self.chance.choice(choices):#x}ULL"

    def test(self, depth: int) -> str:
        if self.chance.random() < 0.2:
            return f"({self.test(0)} {self.chance.choice(['&&', '||', '!='])} {self.test(0)})"
        side = self.chance.choice(COMPARED)
        operator = self.chance.choice(["<", "<=", ">", ">=", "==", "!="])
        negation = self.chance.choice(["", "", "!"])
        return self.fill(f"{negation}({side} {operator} {side})", "u32", depth)

    def fill(self, template: str, kind: str, depth: int) -> str:
        def replace(hole: re.Match[str]) -> str:
            match hole[1]:
                case "S":
                    return f"i{kind[1:]}"
                case "W":
                    return kind[1:]
                case "mode":
                    return self.chance.choice(["rn", "rz", "ru", "rd"])
                case "test":
                    return self.test(depth)
            return self.expression(kind if hole[1] == "T" else hole[1], depth)

        return re.sub(r"\{(\w+)\}", replace, template)

    def expression(self, kind: str, depth: int) -> str:
        if depth <= 0 or self.chance.random() < 0.15:
            leaves = [*VARIABLES[kind], self.constant(kind), *self.counters[-1:]]
            return f"{kind}({self.chance.choice(leaves)})"
        templates = [*OPERATIONS[kind], *["({test} ? {T} : {T})"] * 2]
        if kind in self.functions:
            templates += [self.functions[kind] + "({T}, {u32})"] * 4
        if kind == self.array_type:
            templates += ["array[{u32} % 8]"] * 6
        return f"{kind}({self.fill(self.chance.choice(templates), kind, depth - 1)})"

    def assignment(self) -> str:
        kind = self.chance.choice(TYPES)
        variable = self.chance.choice(VARIABLES[kind])
        return f"{variable} = {self.expression(kind, 2)}; hash = hash * 33 + bits({variable});"

    def loop(self, depth: int) -> str:
        counter = f"i{len(self.counters)}"
        limit = self.chance.choice(["3", f"{self.expression('u32', 0)} % 6"])
        self.counters.append(counter)
        jump = f"if ({self.test(0)}) {self.chance.choice(['break', 'continue'])};"
        body = f"{self.block(depth)} {self.chance.choice([jump, ''])} {self.block(0)}"
        self.counters.pop()
        return f"for (u32 {counter} = 0, n = {limit}; {counter} < n; ++{counter}) {{ {body} }}"

    def switch(self) -> str:
        cases = (f"case {i}: {self.assignment()} {'break;' * (i != 2)}" for i in range(5))
        return f"switch ({self.expression('u32', 0)} % 6) {{ {' '.join(cases)} }}"

    def statement(self, depth: int) -> str:
        roll = self.chance.random() if depth > 0 else 1
        if roll < 0.15:
            return f"if ({self.test(0)}) {{ {self.block(depth - 1)} }} else {{ {self.block(0)} }}"
        if roll < 0.3:
            return self.loop(depth - 1)
        if roll < 0.33:
            return self.switch()
        if roll < 0.45 and self.array_type:
            return (
                f"array[{self.expression('u32', 0)} % 8] = {self.expression(self.array_type, 1)};"
            )
        return self.assignment()

    def block(self, depth: int) -> str:
        return " ".join(self.statement(depth) for _ in range(self.chance.randint(1, 1 + depth)))

    def function(self) -> str:
        """It is not inlined, and may call itself."""
        kind, name = self.chance.choice(TYPES), f"{self.name}_callee"
        body = "".join(
            f"{own} {variable} = {'x' if own == kind else f'n + {number}'}; "
            for own in TYPES
            for number, variable in enumerate(VARIABLES[own])
        )
        first = VARIABLES[kind][0]
        if self.chance.random() < 0.4:
            body += f"if (n % 4 != 0) {first} += {name}({self.expression(kind, 1)}, n - 1); "
        result = f"{first} + {self.expression(kind, 2)}"
        self.functions[kind] = name
        return f"CALLED {kind} {name}({kind} x, u32 n) {{ {body}return {result}; }}"

    def kernel(self) -> str:
        lines = [self.function()] if self.chance.random() < 0.4 else []
        lines.append(f"INLINE void {self.name}_thread(const u64* in, u64* out) {{ u64 hash = 0;")
        declared = [(kind, name) for kind in TYPES for name in VARIABLES[kind]]
        for column, (kind, name) in enumerate(declared):
            lines.append(f"{kind} {name} = recast<{kind}>(u{kind[1:]}(in[{column}]));")
        if self.chance.random() < 0.5:
            kind = self.chance.choice(TYPES)
            values = ", ".join(f"Element({self.expression(kind, 0)})" for _ in range(8))
            element = self.chance.choice(ELEMENTS[kind])
            lines.append(f"using Element = {element}; Element array[8] = {{{values}}};")
            self.array_type = kind
        lines += [self.statement(2) for _ in range(5)]
        lines += [f"out[{column}] = bits({name});" for column, (_, name) in enumerate(declared)]
        lines.append(f"out[{len(declared)}] = hash;")
        if self.array_type:
            lines.append(f"out[15] = bits({self.array_type}(array[hash % 8]));")
        return "\n".join([*lines, "}", f"KERNEL({self.name})", ""])
