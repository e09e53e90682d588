"""Compares macros and expressions with llvm-mc's, on random programs.

A program that llvm-mc takes must give the same bytes. The exit status is 1 if one does not.
"""

import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_counts
from conformance.support.tools import UNKERN, run

ARCH = "gfx90a"
SYMBOLS = ["a", "b", "n.x", "_k", "offset", "lds"]
OPERATORS = ["+", "-", "*", "|", "&", "^", "!", "==", "!=", "<>", "<", "<=", ">", ">=", "&&", "||"]
LITERALS = ["0", "1", "2", "3", "7", "64", "0x1f", "0XfF", "0b101", "017", "'a'", "0x80000000"]
OPERANDS = [
    "s_mov_b32 s[({})&63], ({})&0xffff",
    "v_add_f32_e64 v1, -|v[({})&63]|, -(({})&15)",
    "ds_read_b64 v[(({0})&62):(({0})&62)+1], v0 offset:({1})&255",
    "buffer_load_dword v1, s[4:7], ({})&31 offen offset:({})&255 glc lds",
    "s_waitcnt vmcnt(({})&15) & lgkmcnt(({})&7)",
    "v_mov_b32_dpp v0, v1 quad_perm:[({})&3,({})&3,0,1]",
    "v_mov_b32 v0, -a + b - ({})%9 - ({})%9",
    "s_add_u32 s0, lds, ({})%9*offset+({})%9",
]


class Program:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.macros: dict[str, list[str]] = {}
        self.names = 0
        start = [f"{name} = {self.random.randrange(9)}" for name in SYMBOLS]
        self.text = "\n".join([*start, "1:", *self.block([], 3, 8), "1:", ""])

    def expression(self, parameters: list[str], depth: int = 2) -> str:
        pick = self.random.choice
        if depth == 0 or self.random.random() < 0.25:
            return pick([*LITERALS, *SYMBOLS, *(f"(\\{name}+0)" for name in parameters * 4)])
        left, right = (self.expression(parameters, depth - 1) for _ in range(2))
        gap = pick(["", " "])
        return pick(
            [
                *[f"{left}{gap}{pick(OPERATORS)}{pick([gap, gap, ' '])}{right}"] * 6,
                f"{left}{gap}{pick('/%')}{gap}{pick(['3', '-7'])}",
                f"{left}{gap}{pick(['<<', '>>'])}{gap}{pick(['1', '5', '63'])}",
                f"{pick('-~!+')}{left}",
                f"({left})",
                f"({pick(['max', 'or'])}({left},{gap}{right}))",
            ]
        )

    def block(self, parameters: list[str], depth: int, most: int = 3) -> list[str]:
        count = self.random.randint(1, most)
        return [line for _ in range(count) for line in self.statement(parameters, depth)]

    def statement(self, parameters: list[str], depth: int) -> list[str]:
        kinds = [self.simple, self.simple, self.call, self.call]
        kinds += [self.condition, self.loop, self.macro] if depth else []
        return self.random.choice(kinds)(parameters, depth - 1)

    def simple(self, parameters: list[str], _depth: int) -> list[str]:
        pick = self.random.choice
        value, other = self.expression(parameters), self.expression(parameters)
        choices = [
            [f".long ({value})&0xffffffff, ({value})>>32"],
            [
                pick([".set {}, ({})%99", ".equ {},({})%99", "{} = ({})%99"]).format(
                    pick(SYMBOLS), value
                )
            ],
            [pick(OPERANDS).format(value, other)],
            [pick(["1:", "s_branch 1b", "s_branch 1f", "1: s_cbranch_scc0 1b ; again"])],
        ]
        if parameters:
            # The letters of an argument show exactly where it was cut.
            spelled = [f'.irpc q, "_\\{pick(parameters)}"', ".long '\\q'", ".endr"]
            choices += [
                spelled,
                spelled,
                [".long \\@, \\+, 1\\()2"],
                [f".if {value}", ".exitm", ".endif"],
            ]
        return pick(choices)

    def arguments(self, parameters: list[str], count: int) -> list[str]:
        forms = ["{}", "{}", "{}", '"{}"', ""]
        return [
            self.random.choice(forms).format(self.expression(parameters, 1)) for _ in range(count)
        ]

    def call(self, parameters: list[str], depth: int) -> list[str]:
        if not self.macros:
            return self.simple(parameters, depth)
        name, formals = self.random.choice(list(self.macros.items()))
        arguments = self.arguments(parameters, self.random.randint(0, len(formals)))
        style = self.random.randrange(8)
        if style == 0:
            # llvm-mc garbles the argument in the place of a `:vararg` that is named for another.
            is_full = len(arguments) == len(formals)
            keywords = formals if is_full else self.random.sample(formals, len(arguments))
            arguments = [f"{key}={value}" for key, value in zip(keywords, arguments, strict=True)]
        if style == 1:
            arguments = [
                self.random.choice([f"%{self.expression(parameters)}", "<1 !> 2>"])
                for _ in arguments
            ]
            return [".altmacro", f"{name} {', '.join(arguments)}", ".noaltmacro"]
        return [f"{name} " + self.random.choice([", ", ",", " , ", " "]).join(arguments)]

    def condition(self, parameters: list[str], depth: int) -> list[str]:
        pick = self.random.choice
        word = pick(["", "1", *(f"\\{name}" for name in parameters)])
        tests = [
            *[f".if{pick(['', 'eq', 'ne', 'lt', 'le', 'gt', 'ge'])} {self.expression(parameters)}"]
            * 3,
            f".if{pick(['def', 'ndef'])} {pick([*SYMBOLS, 'unknown'])}",
            f".if{pick(['b', 'nb'])} {word}",
            f".if{pick(['c', 'nc'])} 1 , {word}",
            f'.if{pick(["eqs", "nes"])} "{word}", "1"',
        ]
        lines = [pick(tests), *self.block(parameters, depth)]
        for branch in [f".elseif {self.expression(parameters)}", ".else"]:
            lines += pick([[], [branch, *self.block(parameters, depth)]])
        return [*lines, ".endif"]

    def loop(self, parameters: list[str], depth: int) -> list[str]:
        name = self.new_name("i")
        values = self.random.choice([", ", " "]).join(
            self.arguments(parameters, self.random.randrange(4))
        )
        head = self.random.choice([f".irp {name}, {values}", f".irpc {name}, 305", ""])
        if not head:
            return [
                f".rept ({self.expression(parameters)})&3",
                ".long \\+",
                *self.block(parameters, depth),
                ".endr",
            ]
        return [head, *self.block([*parameters, name], depth), ".endr"]

    def macro(self, parameters: list[str], depth: int) -> list[str]:
        name = self.new_name("m")
        formals = [self.new_name("p") for _ in range(self.random.randint(1, 3))]
        kinds = ["", "", "", "=4", " = 1 + 2"]
        head = [formal + self.random.choice(kinds) for formal in formals[:-1]]
        head.append(formals[-1] + self.random.choice([*kinds, ":vararg", ":req"]))
        lines = [f".macro {name} " + self.random.choice([", ", " "]).join(head)]
        lines += [*self.block([*parameters, *formals], depth), ".endm"]
        self.macros[name] = formals
        if depth == 2:
            return lines
        # One that is defined inside a body must go before that is read again.
        lines += self.call(parameters, depth)
        del self.macros[name]
        return [*lines, f".purgem {name}"]

    def new_name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"


def theirs(text: str, scratch: Path) -> bytes | None:
    command = ["llvm-mc-22", "--triple=amdgcn-amd-amdhsa", f"--mcpu={ARCH}", "--filetype=obj"]
    done = subprocess.run([*command, "-o", scratch], input=text.encode(), capture_output=True)
    if done.returncode != 0:
        return None
    return run("llvm-objcopy-22", "-O", "binary", "-j", ".text", scratch, "-")


def ours(text: str) -> bytes | None:
    command = [str(UNKERN), "asm", "--raw", "--arch", ARCH, "-", "-o", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    return None if done.returncode == 2 else done.stdout


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("--programs", type=int, default=1000, metavar="N")
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--show", action="store_true", help="only print that program")
    options = parser.parse_args()
    if options.show:
        print(Program(options.seed).text)
        return True
    counts = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(options.seed, options.seed + options.programs):
            text = Program(seed).text
            expected, found = theirs(text, Path(scratch, "code.o")), ours(text)
            if expected == found:
                verdict = "both refuse" if found is None else "same bytes"
            else:
                verdict = (
                    "we refuse"
                    if found is None
                    else "only we take"
                    if expected is None
                    else "other bytes"
                )
                print(f"seed {seed}: {verdict}")
            counts[verdict] += 1
    columns = ["same bytes", "both refuse", "we refuse", "only we take", "other bytes"]
    print_counts("Random programs", {ARCH: counts}, columns)
    return counts["we refuse"] + counts["other bytes"] == 0


if __name__ == "__main__":
    exit_with(main)
