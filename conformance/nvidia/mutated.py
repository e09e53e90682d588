"""Legal words that no compiler wrote: unkern prints them as nvdisasm does, or else as raw words."""

from pathlib import Path

from conformance.nvidia import listing, oracle, words
from conformance.nvidia.command import Unkern
from conformance.nvidia.words import Layout
from conformance.support import elf
from conformance.support.tally import Tally
from conformance.support.tools import ToolError

TITLE = "Legal words that no compiler wrote, against nvdisasm"
COLUMNS = [
    "words",
    "same",
    "raw",
    "wrong",
    "unknown mnemonics",
    "not reassembled",
    "rejected",
    "rejected but printed",
]
WORDS_PER_SWEEP = 5_000  # of which the sweep itself gives about 1,000


def compare(unkern: Unkern, arch: str, cubins: list[Path], count: int, seed: int) -> Tally:
    compiled = (word for cubin in cubins for word in Layout.of(arch).unpack(elf.code(cubin)))
    mutator = words.Mutator(Layout.of(arch), compiled, f"{seed} {arch}")
    candidates = [word for _ in range(0, count, WORDS_PER_SWEEP) for word in mutator.sweep()]
    candidates += (mutator.flipped() for _ in range(count))
    code, theirs = oracle.nvdisasm(arch, list(dict.fromkeys(candidates)))
    if not theirs:
        raise ToolError(f"nvdisasm accepts no word for {arch}")

    tally = Tally(arch)
    _compare_texts(unkern, code, theirs, tally)
    _reassemble(unkern, code, tally)
    _try_rejected(unkern, sorted(set(candidates) - {code[index] for index in theirs}), tally)
    return tally


def missed(tally: Tally) -> list[str]:
    counts = tally.counts
    targets = {
        "same": counts["same"] * 100 >= counts["words"] * 99,
        "wrong": counts["wrong"] * 10_000 <= counts["words"],
        "unknown mnemonics": counts["unknown mnemonics"] == 0,
        "not reassembled": counts["not reassembled"] == 0,
    }
    return [column for column, met in targets.items() if not met]


def _compare_texts(unkern: Unkern, code: list[int], theirs: dict[int, str], tally: Tally) -> None:
    ours = unkern.texts(tally.arch, code)
    mnemonics = unkern.mnemonics(tally.arch)
    for index, their in theirs.items():
        word, where = f"{code[index]:032x}", f"at {Layout.of(tally.arch).address(index):#x}"
        our = ours.get(index, listing.ABSENT.text)
        tally.counts["words"] += 1
        if our == their:
            tally.counts["same"] += 1
        else:
            tally.disagree("raw" if listing.is_raw(our) else "wrong", word, their, our, where)
        if (mnemonic := listing.mnemonic(their)) not in mnemonics:
            mnemonics.add(mnemonic)  # count it once
            tally.disagree("unknown mnemonics", word, their, our, where)


def _reassemble(unkern: Unkern, code: list[int], tally: Tally) -> None:
    try:
        again = unkern.reassemble(tally.arch, code)
    except ToolError as error:
        return tally.disagree("not reassembled", "", "", str(error), count=len(code))
    if len(again) != len(code):
        sizes = f"{len(code)} words", f"{len(again)} words"
        return tally.disagree("not reassembled", "", *sizes, count=len(code))
    for index, (word, result) in enumerate(zip(code, again, strict=True)):
        if word != result:
            where = f"at {Layout.of(tally.arch).address(index):#x}"
            tally.disagree("not reassembled", f"{word:032x}", "", f"0x{result:032x}", where)


def _try_rejected(unkern: Unkern, rejected: list[int], tally: Tally) -> None:
    """These include the words for which nvdisasm prints no text and makes no complaint."""
    tally.counts["rejected"] = len(rejected)
    for index, our in unkern.texts(tally.arch, rejected).items():
        if index < len(rejected) and not listing.is_raw(our):
            tally.disagree("rejected but printed", f"{rejected[index]:032x}", "(rejected)", our)
