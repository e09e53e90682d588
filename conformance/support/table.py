"""Prints a table."""

from collections import Counter
from collections.abc import Mapping, Sequence


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    """The first and last columns are words, aligned left; those between are figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(f"\n{title}")
    for first, *figures, last in rows:
        aligned = map(str.rjust, figures, widths[1:])
        print("  ".join([first.ljust(widths[0]), *aligned, last]).rstrip())


def print_counts(
    title: str, results: Mapping[str, Counter[str]], columns: Sequence[str]
) -> Counter[str]:
    """Prints a row for each result and a row for their sum, which it returns."""
    total = sum(results.values(), Counter[str]())
    rows = [
        [name, *(f"{counts[column]:,}" for column in columns), ""]
        for name, counts in [*results.items(), ("all", total)]
    ]
    print_table(title, [["", *columns, ""], *rows])
    return total
