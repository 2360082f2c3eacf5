# SPDX-License-Identifier: GPL-2.0
"""What the studies share: taking turns, and printing a table."""

import statistics
from collections.abc import Callable, Iterable, Sequence

from stats import Ratio, paired_ratio

# A figure for each round.
Series = dict[int, float]


def interleave[V, R](
    rounds: int, variants: Sequence[V], measure: Callable[[V], R]
) -> list[dict[int, R]]:
    """Measure each variant in each round. Every round starts one variant later."""
    results: list[dict[int, R]] = [{} for _ in variants]
    for round_ in range(rounds):
        for step in range(len(variants)):
            turn = (round_ + step) % len(variants)
            results[turn][round_] = measure(variants[turn])
    return results


def column(results: dict[int, list[float]], index: int) -> Series:
    """One of the figures of each round. A round that failed has none."""
    return {round_: figures[index] for round_, figures in results.items() if figures}


def number(value: float) -> str:
    """At least three significant digits, and no exponent."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def median(series: Series, unit: float = 1) -> str:
    return number(statistics.median(series.values()) / unit) if series else "failed"


def span(series: Series, form: str) -> str:
    """The least and the most, in this format."""
    values = series.values()
    return f"{min(values):{form}} to {max(values):{form}}" if series else "failed"


def interval(ratio: Ratio | None) -> str:
    if ratio is None:
        return "n/a"
    if ratio.interval is None:
        return number(ratio.estimate)
    return "{} ({} to {})".format(*map(number, (ratio.estimate, *ratio.interval)))


def compare(top: Series, bottom: Series) -> str:
    return interval(paired_ratio(top, bottom))


def markdown(rows: Iterable[Sequence[str]]) -> list[str]:
    """A table whose first row is its heading, padded so that it also reads well in a terminal."""
    cells = list(rows)
    widths = [max(map(len, each)) for each in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells]


def show(title: str, rows: Iterable[Sequence[str]]) -> None:
    print("", title, "", *markdown(rows), sep="\n", flush=True)


def show_rates(title: str, kind: str, names: Sequence[str], rates: list[Series]) -> None:
    """Rates beside the first, which is the baseline."""
    rows = [[kind, "Median", "Range", "Ratio to the first (95% interval)"]]
    for name, series in zip(names, rates, strict=True):
        spread = f"{number(min(series.values()))} to {number(max(series.values()))}"
        compared = "" if series is rates[0] else compare(series, rates[0])
        rows.append([name, median(series), spread, compared])
    show(f"{title}, in {len(rates[0])} rounds", rows)
