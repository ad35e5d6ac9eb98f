"""What a round measures, how rounds add up to a figure, and whether that meets its target."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

# A target that would take more than this share of the bare database's rate is met by reaching that share.
FLOOR_SHARE = 0.7


@dataclass(frozen=True)
class Target:
    bound: float
    is_ceiling: bool

    def is_met_by(self, score: float) -> bool:
        return score <= self.bound if self.is_ceiling else score >= self.bound


def at_least(bound: float) -> Target:
    return Target(bound, is_ceiling=False)


def at_most(bound: float) -> Target:
    return Target(bound, is_ceiling=True)


@dataclass(frozen=True)
class Baseline:
    name: str
    value: float


@dataclass(frozen=True)
class Reading:
    """One round's measurement. The target is for its ratio to the baseline, or without one, for its value."""

    name: str
    value: float
    unit: str
    target: Target | None = None
    baseline: Baseline | None = None
    floor: float | None = None
    on_small_store: float | None = None

    @property
    def score(self) -> float:
        return self.value / self.baseline.value if self.baseline else self.value


@dataclass(frozen=True)
class Figure:
    """The medians of a reading's rounds, with the lowest and highest score."""

    name: str
    value: float
    unit: str
    score: float
    spread: tuple[float, float]
    target: Target | None
    baseline: Baseline | None
    share_of_floor: float | None
    on_small_store: float | None

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        if self.target.is_met_by(self.score):
            return "met"
        return "met by floor" if (self.share_of_floor or 0) >= FLOOR_SHARE else "missed"


def summarize(readings: Iterable[Reading]) -> list[Figure]:
    by_name: dict[str, list[Reading]] = {}
    for reading in readings:
        by_name.setdefault(reading.name, []).append(reading)
    return [figure_of(rounds) for rounds in by_name.values()]


def figure_of(rounds: list[Reading]) -> Figure:
    last, scores = rounds[-1], [reading.score for reading in rounds]
    baselines = [reading.baseline.value for reading in rounds if reading.baseline]
    shares = [reading.value / reading.floor for reading in rounds if reading.floor]
    small = [reading.on_small_store for reading in rounds if reading.on_small_store]
    return Figure(
        name=last.name,
        value=median(reading.value for reading in rounds),
        unit=last.unit,
        score=median(scores),
        spread=(min(scores), max(scores)),
        target=last.target,
        baseline=Baseline(last.baseline.name, median(baselines)) if last.baseline else None,
        share_of_floor=median(shares) if shares else None,
        on_small_store=median(small) if small else None,
    )


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{float(f'{value:.3g}'):,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def cells(figure: Figure) -> dict[str, str]:
    unit = figure.unit if figure.unit.startswith(("/", "%")) else f" {figure.unit}"
    baseline, target, (low, high) = figure.baseline, figure.target, figure.spread
    score_unit = "x" if baseline else unit
    return {
        "Figure": figure.name,
        "Towpath": number(figure.value) + unit,
        "Small store": number(figure.on_small_store) + unit if figure.on_small_store else "",
        "Beside": f"{baseline.name}: {number(baseline.value)}{unit}" if baseline else "",
        "Ratio": f"{number(figure.score)}x" if baseline else "",
        "Spread": f"{number(low)} to {number(high)}{score_unit}" if low < high else "",
        "Of floor": f"{figure.share_of_floor:.0%}" if figure.share_of_floor else "",
        "Target": f"{'≤' if target.is_ceiling else '≥'} {target.bound:g}{score_unit}" if target else "",
        "Verdict": figure.verdict,
    }


def table(figures: list[Figure]) -> str:
    """A Markdown table that also lines up on a terminal. Empty columns are left out."""
    rows = [cells(figure) for figure in figures]
    used = [column for column in rows[0] if any(row[column] for row in rows)]
    widths = {column: max(len(column), *(len(row[column]) for row in rows)) for column in used}
    lines = [{column: column for column in used}, {column: "-" * widths[column] for column in used}, *rows]
    return "\n".join(f"| {' | '.join(line[column].ljust(widths[column]) for column in used)} |" for line in lines)
