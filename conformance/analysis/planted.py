"""Hazards made from the text of compiled code alone, with no help from unkern's model.

Each planter yields the index of a line and what to put in its place. All look at one producer and
the consumer that directly depends on it, with no label or branch between.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

Sites = Iterator[tuple[int, str]]
LINE = re.compile(r" +\[B(.{6}):R(.):W(.):.:S(\d\d)\] +(@\S+ +)?(\S+) ?(.*) ;")
FLOW = re.compile(r"BRA|BRX|CAL|RET|EXIT|SYNC|BRK|CONT|BSYNC|DEPBAR")
REACH = 40


class Line(NamedTuple):
    waits: str
    read: str
    write: str
    stall: str
    guard: str | None
    name: str
    operands: str

    @property
    def result(self) -> str | None:
        found = re.match(r"(U?[RP]\d+)(\.CC)?,", self.operands)
        return (
            found[1] if found and not re.match("BAR|R2[BP]|WARPSYNC|BR|CALL", self.name) else None
        )

    @property
    def sources(self) -> list[str]:
        return re.findall(r"\bU?[RP]\d+", self.operands)[bool(self.result) :]


def straight_runs(lines: list[str]) -> Iterator[tuple[int, Line, list[Line]]]:
    """Each instruction with no guard, and those that are sure to follow it."""
    parsed = [
        Line(*m.groups()) if (m := LINE.match(line)) and not FLOW.match(m[6]) else None
        for line in lines
    ]
    for index, line in enumerate(parsed):
        if line and not line.guard:
            run = [*parsed[index + 1 : index + REACH], None]
            yield index, line, [later for later in run[: run.index(None)] if later]


def remove_wait(lines: list[str], for_result: bool) -> Sites:
    for index, producer, run in straight_runs(lines):
        barrier = producer.write if for_result else producer.read
        for distance, later in enumerate(run if barrier != "-" else [], 1):
            # A wait on any other barrier of this one or a later one might do as well.
            others = {
                b for line in [producer, *run[: distance - 1]] for b in (line.read, line.write)
            } - {"-", barrier}
            if others & set(later.waits):
                break
            if barrier in later.waits:
                depends = (
                    producer.result in later.sources
                    if for_result
                    else later.result in producer.sources and later.write == later.read == "-"
                )
                if depends:
                    yield (
                        index + distance,
                        lines[index + distance].replace(
                            later.waits, later.waits.replace(barrier, "-"), 1
                        ),
                    )
                break


def cut_stall(lines: list[str]) -> Sites:
    for index, producer, run in straight_runs(lines):
        if (
            run
            and producer.write == "-"
            and int(producer.stall) > 2
            and producer.result in run[0].sources
        ):
            yield index, lines[index].replace(f":S{producer.stall}]", ":S01]")


def spoil_reuse(lines: list[str]) -> Sites:
    """Makes an instruction write the register that it keeps for the next."""
    for index, line, run in straight_runs(lines):
        kept = re.fullmatch(r"R\d+, (R\d+)\.reuse, .*", line.operands)
        if kept and run and line.name == run[0].name == "FFMA" and run[0].sources[:1] == [kept[1]]:
            yield (
                index,
                re.sub(r":S\d\d\](.*?)R\d+", rf":S11]\g<1>{kept[1]}", lines[index], count=1),
            )


def amd_registers(text: str) -> set[str]:
    found = re.findall(r"\b([vs])(?:(\d+)|\[(\d+):(\d+)\])", text)
    return {
        f"{file}{n}"
        for file, one, first, last in found
        for n in range(int(one or first), int(one or last) + 1)
    }


def remove_waitcnt(lines: list[str]) -> Sites:
    for index, line in enumerate(lines[:-1]):
        if not re.match(r" +s_wait(cnt|_(load|ds|km)cnt) ", line) or "s_wait" in lines[index + 1]:
            continue
        sources = amd_registers(lines[index + 1].partition(",")[2])
        for earlier in lines[index - 1 : max(index - REACH, 0) : -1]:
            if not re.match(r" +(?!s_wait|s_c?branch|s_swappc)[a-z]", earlier):
                break
            if (
                re.match(r" +(\w+_load|ds_read)", earlier)
                and amd_registers(earlier.partition(",")[0]) & sources
            ):
                yield index, ""
                break


def remove_nop(lines: list[str]) -> Sites:
    for index, line in enumerate(lines[1:-1], 1):
        before, after = lines[index - 1].strip(), lines[index + 1].strip()
        is_between = (
            "s_nop" in line and before.startswith("v_") and re.match("v_|buffer|global", after)
        )
        if is_between and amd_registers(before.partition(",")[0]) & amd_registers(
            after.partition(",")[2]
        ):
            yield index, ""


NVIDIA: dict[str, Callable[[list[str]], Sites]] = {
    "wait for a result": lambda lines: remove_wait(lines, for_result=True),
    "wait for a source": lambda lines: remove_wait(lines, for_result=False),
    "stall": cut_stall,
    "reuse": spoil_reuse,
}
AMD: dict[str, Callable[[list[str]], Sites]] = {"s_waitcnt": remove_waitcnt, "s_nop": remove_nop}
