"""Lines that no test has: valid ones with an operand, a modifier or some bits changed."""

import random
import re
from collections import defaultdict

from conformance.amdgpu.oracle import Target

# Each takes the lines of the tests for its generation.
TARGETS = (
    "gfx600 gfx704 gfx801 gfx803 gfx810 gfx900 gfx906 gfx908 gfx90a gfx90c gfx942 gfx950 gfx1010 "
    "gfx1013 gfx1030 gfx1031/64 gfx1100 gfx1102/64 gfx1151 gfx1200/64 gfx1201 gfx1250 gfx1251"
)
OPERANDS = (
    "v0 v1 v2 v3 v4 v127 v128 v255 v1.l v2.h v200.h a1 a2 s0 s1 s2 s101 s102 s105 ttmp3 ttmp12 "
    "v[2:3] v[3:4] a[2:3] s[0:1] s[2:3] ttmp[4:5] v[4:7] s[4:7] vcc vcc_lo vcc_hi exec exec_lo m0 "
    "null off scc vccz execz lds_direct flat_scratch flat_scratch_lo xnack_mask_lo tba_lo "
    "shared_base src_private_limit pops_exiting_wave_id src_flat_scratch_base_lo "
    "0 1 -1 64 65 -16 -17 0xff 0x3c00 0x4400 0x3118 0x3f80 0x8000 0xffff 0xfff0 0x10000 -0x8000 "
    "0x3c003c00 0x3f800000 0x3e22f983 0x3ff00000 0x80000000 0xffffffff 0xfffffff0 -0x12345678 "
    "0x123456789 0x3ff0000000000000 0xffffffffffffffff 0.0 -0.0 0.5 -1.0 2.0 4.0 1.5 0.1 65504.0 "
    "1e10 1e-7 1e-40 0.15915494 0.15915494309189532 lit(1) lit(1.0) lit(-1) lit64(1) 2+3"
)
WRAPPERS = ["-{}", "|{}|", "-|{}|", "abs({})", "neg({})", "sext({})"]
WORD = re.compile(r"(?:[^\s,(\[]|\[[^\]]*\]|\([^)]*\))+")
NUMBER = re.compile(r"0x[0-9a-f]+|\d+")


def change(line: str, kin: list[str], chance: random.Random) -> str:
    """`kin` are lines of the same kind, which lend their words."""
    words = list(WORD.finditer(line))[1:]
    lent = chance.choice(WORD.findall(chance.choice(kin))[1:] or ["0"])
    if not words:
        return f"{line} {lent}"
    word = chance.choice(words)
    numbers = list(NUMBER.finditer(word[0]))
    match chance.randrange(10):
        case 0:
            return f"{line} {lent}"
        case 1:
            return line[: word.start()].rstrip(", ") + line[word.end() :]
        case 2:
            return re.sub(r"(_e32|_e64)?(_dpp|_sdwa)? ", " ", line, count=1)
        case 3:
            new = chance.choice(WRAPPERS).format(chance.choice([word[0], *OPERANDS.split()[::9]]))
        case 4:
            new = chance.choice([lent, chance.choice(words)[0]])
        case 5:
            step = chance.choice([1, 2, 4, 128])
            new = NUMBER.sub(
                lambda old: str(int(old[0], 16 if "x" in old[0] else 10) + step), word[0]
            )
        case 6 if numbers:
            number = chance.choice(numbers)
            value = chance.choice([0, 1, 2, 3, (1 << chance.randrange(25)) - chance.randrange(2)])
            new = f"{word[0][: number.start()]}{value * chance.choice([1, 1, 1, -1])}"
            new += word[0][number.end() :]
        case _:
            new = chance.choice(OPERANDS.split())
    return line[: word.start()] + new + line[word.end() :]


def lines_of_words(target: Target, words: list[bytes], chance: random.Random) -> list[str]:
    """What unkern prints for the words with some bits flipped, without a mark for a broken rule."""
    changed = []
    for word in map(bytearray, words):
        for _ in range(chance.randrange(1, 4)):
            word[chance.randrange(len(word))] ^= chance.choice([1, 1 << chance.randrange(8)])
        if chance.random() < 0.3:
            word[chance.randrange(len(word))] = chance.choice([*range(100, 130), *range(228, 256)])
        changed.append(bytes(word))
    texts = [line.text for line in target.ours(changed, "source") if line]
    return [text.removesuffix(" unchecked") for text in texts if "bits[" not in text]


def mutants(
    answers: dict[Target, dict[str, str]], count: int, chance: random.Random
) -> dict[Target, list[str]]:
    """Each mnemonic is as likely as any other, however many lines it has."""
    result = {}
    for target in map(Target, TARGETS.split()):
        by_name = defaultdict(list)
        by_kind = defaultdict(list)
        for source, own in sorted(answers.items(), key=lambda item: item[0].name):
            if source.processor[:-2] == target.processor[:-2]:
                for line, answer in own.items():
                    if re.fullmatch("[0-9a-f]+", answer):
                        by_name[line.split()[0]].append((line, bytes.fromhex(answer)))
                        by_kind[line[:4]].append(line)
        names = sorted(by_name)
        share = count // len(TARGETS.split()) // 2
        seeds = [chance.choice(by_name[chance.choice(names)]) for _ in range(share)]
        lines = lines_of_words(target, [word for _, word in seeds], random.Random(chance.random()))
        for line, _ in seeds:
            for _ in range(chance.choice([0, 1, 1, 1, 1, 2])):
                line = change(line, by_kind[line[:4]] or [line], chance)
            lines.append(line)
        result[target] = list(dict.fromkeys(lines))
    return result
