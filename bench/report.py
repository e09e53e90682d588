"""Measurements, with their rates and ratios, beside their targets."""

from dataclasses import dataclass, field

from conformance.support.table import print_table


@dataclass
class Report:
    title: str
    instructions: int = 0
    rows: list[list[str]] = field(default_factory=list)

    def time(self, name: str, seconds: float, against: float = 0, at_least: float = 0) -> float:
        """`against` is the time to beat, `at_least` times over. Returns `seconds`."""
        ratio = against / seconds
        self.rows.append(
            [
                name,
                f"{seconds * 1000:,.2f} ms",
                f"{self.instructions / seconds:,.0f}" if self.instructions else "",
                f"{ratio:,.2f}x" if against else "",
                _verdict(f"{at_least:g}x", ratio >= at_least) if at_least else "",
            ]
        )
        return seconds

    def memory(self, name: str, size: int, under: int) -> None:
        target = _verdict(f"under {under // 10**6} MB", size < under)
        self.rows.append([name, f"{size / 10**6:,.0f} MB", "", "", target])

    def print(self) -> None:
        rate = "instructions/s" if self.instructions else ""
        print_table(self.title, [["", "takes", rate, "ratio", "target"], *self.rows])


def _verdict(target: str, met: bool) -> str:
    return f"{target}: {'ok' if met else 'MISSED'}"
