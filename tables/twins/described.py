"""Instructions and modifiers that the twins show too seldom, or never.

The places of their bits are those of the public descriptions of Fermi, in asfermi's wiki and in
envytools. They are spelled as NVIDIA spells them for sm_35. The learner holds them against the pairs.

{N:a|b} is a choice by the bits from N on, with ? for a value that is left out. <R14> and <P17> are
registers, <x26:19> is a number of so many bits, <+26:19> an offset, <c> a constant, <b> that or a
register, <i> either or a number, and <f> a float.
"""

# ruff: noqa: E501

import random
import re
from collections.abc import Iterator

from twins.pairs import FLOW, GUARD, UNGUARDED, Line
from twins.variants import ADDRESS, BANK, JOIN, SOURCE, random_float
from twins.votes import NUMBER

LINES_PER_FORM = 400
ROUNDING, CARRY = "{55:|.RM|.RP|.RZ}", "{48:|.CC}"
COMPARISON = ".F|.LT|.EQ|.LE|.GT|.NE|.GE|.NUM|.NAN|.LTU|.EQU|.LEU|.GTU|.NEU|.GEU|.T"
LOGIC = "{53:.AND|.OR|.XOR|?}"
SIZE = "{5:.U8|.S8|.U16|.S16||.64|.128|?}"
SIGNS = "{5:.U32.U32|.U32.S32|?|?|.S32.U32||?|?}"
OPERATION = "{5:.ADD|.MIN|.MAX|.INC|.DEC|.AND|.OR|.XOR}"
ATOMIC = "<R43>, [<R20><+26:17>], <R14>"
SHUFFLE = "SHFL{55:.IDX|.UP|.DOWN|.BFLY} <P8:2>, <R14>, <R20>"

FORMS = [
    (0x3000000000000000, f"FFMA{{6:|.FTZ|.FMZ|?}}{ROUNDING}{{5:|.SAT}} <R14>, {{9:|-}}<R20>, <b>, {{8:|-}}<R49>"),
    (0x3000800000000000, f"FFMA{{6:|.FTZ|.FMZ|?}}{ROUNDING}{{5:|.SAT}} <R14>, {{9:|-}}<R20>, <R49>, {{8:|-}}<c>"),
    (0x2000000000000001, f"DFMA{ROUNDING} <R14>, {{9:|-}}<R20>, <b>, {{8:|-}}<R49>"),
    (0x2000800000000001, f"DFMA{ROUNDING} <R14>, {{9:|-}}<R20>, <R49>, {{8:|-}}<c>"),
    (0x5800000000000000, f"FMUL{{6:|.FTZ|.FMZ|?}}{{49:|.D2|.D4|.D8|.M8|.M4|.M2|?}}{ROUNDING}{{5:|.SAT}} <R14>, {{57:|-}}<R20>, <b>"),
    (0x5000000000000000, f"FADD{{5:|.FTZ}}{ROUNDING}{{49:|.SAT}} <R14>, <a>, <abs>"),
    (0x4800000000000001, f"DADD{ROUNDING} <R14>, <a>, <abs>"),
    (0x0800000000000000, "FMNMX{5:|.FTZ} <R14>, <a>, <abs>, {52:|!}<P49>"),
    (0x0800000000000001, "DMNMX <R14>, <a>, <abs>, {52:|!}<P49>"),
    (0x1000000000000000, f"FSET{{5:|.BF}}{{55:{COMPARISON}}}{{59:|.FTZ}}{LOGIC} <R14>{CARRY}, <a>, <abs>, {{52:|!}}<P49>"),
    (0x2000000000000000, f"FSETP{{55:{COMPARISON}}}{{59:|.FTZ}}{LOGIC} <P17>, <P14>, <a>, <abs>, {{52:|!}}<P49>"),
    (0x1800000000000001, f"DSETP{{55:{COMPARISON}}}{LOGIC} <P17>, <P14>, <a>, <abs>, {{52:|!}}<P49>"),
    (0x4800000000000003, f"IADD{{5:|.SAT}}{{6:|.X}} <R14>{CARRY}, <R20>, <i>"),
    (0x5000000000000003, f"IMUL{SIGNS}{{6:|.HI}} <R14>{CARRY}, <R20>, <i>"),
    (0x2000000000000003, f"IMAD{SIGNS}{{6:|.HI}}{{55:|.X}} <R14>{CARRY}, <R20>, <i>, <R49>"),
    (0x3800000000000003, "ISAD{5:.U32|} <R14>, <R20>, <b>, <R49>"),
    (0x6000000000000003, f"SHL{{9:|.W}} <R14>{CARRY}, <R20>, <b>"),
    (0x5800000000000003, f"SHR{{5:.U32|}}{{9:|.W}} <R14>{CARRY}, <R20>, <b>"),
    (0x6800000000000003, f"LOP{{6:.AND|.OR|.XOR|.PASS_B}} <R14>{CARRY}, {{9:|~}}<R20>, {{8:|~}}<b>"),
    (0x6800000000000003, f"LOP{{6:.AND|.OR|.XOR|.PASS_B}} <R14>{CARRY}, <R20>, <i>"),
    (0x6000C00000000003, f"SHL{{9:|.W}} <R14>{CARRY}, <R20>, <x26:19>"),
    (0x5800C00000000003, f"SHR{{5:.U32|}}{{9:|.W}} <R14>{CARRY}, <R20>, <x26:19>"),
    (0x1800000000000003, f"ISETP{{55:?|.LT|.EQ|.LE|.GT|.NE|.GE|?}}{{5:.U32|}}{{6:|.X}}{LOGIC} <P17>, <P14>, <R20>, <i>, {{52:|!}}<P49>"),
    (0x3800C00000000000, f"FCMP{{55:{COMPARISON.replace('|.GT|', '|?|')}}}{{5:|.FTZ}} <R14>, <R20>, <f>, <R49>"),
    (0xC800000000000000, "MUFU{26:.COS|.SIN|.EX2|.LG2|.RCP|.RSQ|.RCP64H|.RSQ64H}{5:|.SAT} <R14>, <a>"),
    (0x0400000000000004, f"CSETP{{20:{COMPARISON}|.OFF|.LO|.SFF|.LS|.HI|.SFT|.HS|.OFT|?|?|?|?|?|?|?|?}}{LOGIC} <P17>, <P14>, CC, {{52:|!}}<P49>"),
    (0x8000000000000005, f"LD{{58:|.E}}{{8:|.CG|.CS|.CV}}{SIZE} <R14>, [<R20><+26:31>]"),
    (0x9000000000000005, f"ST{{58:|.E}}{{8:|.CG|.CS|.WT}}{SIZE} [<R20><+26:31>], <R14>"),
    (0xC000000000000005, f"LDL{{8:|.CG|.LU|.CV}}{SIZE} <R14>, [<R20><+26:23>]"),
    (0xC800000000000005, f"STL{{8:|.CG|.CS|.WT}}{SIZE} [<R20><+26:23>], <R14>"),
    (0x1000000000000005, f"RED{{58:|.E}}{OPERATION} [<R20><+26:31>], <R14>"),
    (0x1000000000000205, "RED{58:|.E}.ADD.U64 [<R20><+26:31>], <R14>"),
    (0x1800000000000205, "RED{58:|.E}{5:.ADD|.MIN|.MAX|?}.S32 [<R20><+26:31>], <R14>"),
    (0x2800000000000205, "RED{58:|.E}.ADD.F32.FTZ.RN [<R20><+26:31>], <R14>"),
    (0x507E000000000005, f"ATOM{{58:|.E}}{OPERATION} {ATOMIC}"),
    (0x507E000000000205, f"ATOM{{58:|.E}}.ADD.U64 {ATOMIC}"),
    (0x507E000000000105, f"ATOM{{58:|.E}}.EXCH{{9:|.U64}} {ATOMIC}"),
    (0x587E000000000205, f"ATOM{{58:|.E}}{{5:.ADD|.MIN|.MAX|?}}.S32 {ATOMIC}"),
    (0x687E000000000205, f"ATOM{{58:|.E}}.ADD.F32.FTZ.RN {ATOMIC}"),
    (0x5000000000000125, f"ATOM{{58:|.E}}.CAS{{9:|.64}} {ATOMIC}, <R49>"),
    (0x9800000000000005, "CCTL{58:|.E}{5:?|.PF1|?|.PF2|.WB|.IV|?|.RS} [<R20><+28:29@2>]"),
    (0x8800000000000005, f"{SHUFFLE}, <R26>, <R49>"),
    (0x8800000000000025, f"{SHUFFLE}, <x26:5>, <R49>"),
    (0x8800000000000045, f"{SHUFFLE}, <R26>, <x42:13>"),
    (0x8800000000000065, f"{SHUFFLE}, <x26:5>, <x42:13>"),
    (0x28000000000001E4, "MOV <R14>, <i>"),
    (0xE000000000000005, "MEMBAR{5:.CTA|.GL|.SYS|?}"),
    (0x4400000000000004, "LEPC <R14>"),
    (0x1000000000011C07, "JCAL <x26:31>"),
    (0x7000000000001C07, "PCNT <target>"),
    (0x7800000000011C07, "PRET <target>"),
    (0x00000000000001E7, "JMP <x26:31>"),
    (0x08000000000001E7, "JMX <R20>"),
    (0x40000000000001E7, "BRA{15:|.U} <target>"),
    (0x48000000000001E7, "BRX <R20> <back>"),
    (0x80000000000001E7, "EXIT"),
    (0x90000000000001E7, "RET"),
    (0x98000000000001E7, "KIL"),
    (0xB0000000000001E7, "CONT"),
]  # fmt: skip
# Sources with a sign and bars, of which the second repeats the first.
SHORTHANDS = {"<a>": "{9:|-}{7:|¦}<R20>{7}", "<abs>": "{8:|-}{6:|¦}<b>{6}"}
PLACE = re.compile(r"\{(\d+):?(.*?)\}|<([a-zRP+]+)(\d*):?(\d*)@?(\d*)>")


class Filling:
    """One random word of a form."""

    def __init__(self, word: int, choices: random.Random) -> None:
        self.word, self.choices = word, choices

    def put(self, first: int, value: int) -> int:
        self.word |= value << first
        return value

    def number(self, first: int, width: int) -> int:
        return self.put(first, self.choices.getrandbits(width) if self.choices.randrange(3) else 0)

    def register(self, first: int, is_address: bool = False) -> str:
        is_zero = not is_address and self.choices.randrange(6) == 0
        return f"R{self.put(first, 63 if is_zero else self.choices.randrange(63))}".replace(
            "63", "Z"
        )

    def constant(self) -> str:
        return f"c[{self.number(BANK, 4):#x}][{4 * self.number(NUMBER + 2, 13):#x}]"

    def operand(self, kinds: tuple[int, ...]) -> str:
        kind = self.put(SOURCE, self.choices.choice(kinds))
        if kind == 3:
            sign = self.put(NUMBER + 19, self.choices.randrange(2)) << 19
            return f"{self.number(NUMBER, 19) - sign:#x}"
        return self.constant() if kind else self.register(NUMBER)

    def fill(self, place: re.Match[str]) -> str:
        if place[1] and not place[2]:
            return "|" * (self.word >> int(place[1]) & 1)
        if place[1]:
            options = place[2].split("|")
            legal = [index for index, option in enumerate(options) if option != "?"]
            return options[self.put(int(place[1]), self.choices.choice(legal))].replace("¦", "|")
        first, width, scale = (int(part or 0) for part in place.groups()[3:])
        match place[3]:
            case "R":
                return self.register(first, place.string[place.start() - 1] == "[")
            case "P":
                value = self.choices.choice((7, self.choices.randrange(7)))
                self.put(first, value % (1 << (width or 3)))
                self.put(58, value >> 2 if width else 0)  # SHFL keeps the third bit apart
                return f"P{value}".replace("7", "T")
            case "x":
                return f"{self.number(first, width):#x}"
            case "+":
                offset = self.number(first, width) << scale
                return f"+{offset:#x}" if offset else ""
            case "target":
                distance = 8 * self.choices.randrange(-1 << 20, 1 << 20)
                self.put(NUMBER, distance % (1 << 24))
                return f"{ADDRESS + 8 + distance:#x}"
            case "f":
                return random_float(">f", self.choices, lambda bits: self.put(NUMBER, bits))
            case "back":
                distance = 8 * self.choices.randrange(1, 1 << 20)
                self.put(NUMBER, -distance % (1 << 24))
                return f"{-distance:#x}"
            case "c":
                return self.constant()
        return self.operand((0, 1, 3) if place[3] == "i" else (0, 1))


def described() -> Iterator[Line]:
    choices = random.Random(0)
    for word, form in FORMS:
        for shorthand, meaning in SHORTHANDS.items():
            form = form.replace(shorthand, meaning)
        for _ in range(LINES_PER_FORM * (1 + form.count("|") // 12)):
            filling = Filling(word, choices)
            name, _, operands = PLACE.sub(filling.fill, form).partition(" ")
            if word & 15 != FLOW:
                name += ".S" * filling.put(JOIN, choices.randrange(2))
            if not UNGUARDED.match(name):
                guard = filling.put(GUARD, choices.randrange(7) + 8 * choices.randrange(2))
                name = f"@{'!' * (guard >> 3)}P{guard & 7} {name}"
            yield Line(ADDRESS, filling.word, f"{name} {operands}".rstrip())
