"""What a comparison finds for one architecture."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    arch: str
    counts: Counter[str] = field(default_factory=Counter)
    disagreements: list[str] = field(default_factory=list)

    def disagree(
        self, column: str, word: str, theirs: str, ours: str, where: str = "", count: int = 1
    ) -> None:
        self.counts[column] += count
        fields = [self.arch, column, f"0x{word}" if word else "-", theirs, ours, where]
        self.disagreements.append("\t".join(" ".join(f.splitlines()).expandtabs(1) for f in fields))
