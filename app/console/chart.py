"""Where things go on the charts, in percent of the plot, so that the SVG stretches and its text does not."""

import math
from collections.abc import Iterable

from griot.notifications.figures.counts import Figures, Point, Series


def ceiling(figures: Figures, compared: Iterable[Series | Point]) -> float:
    """The top of the scale on which some rates are compared: a round number.

    It follows the overall rate and the intervals' lower ends. One report in one conversation is a rate
    of 1,000, and would otherwise flatten everything else.
    """
    overall = figures.total.per_thousand
    wanted = [2 * each.per_thousand.low for each in compared if each.per_thousand]
    top = max(overall.high, 3 * overall.value, *wanted) if overall else 1
    unit = 10.0 ** math.floor(math.log10(top))
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10) if step * unit >= top)


def along(value: float, top: float) -> str:
    return f"{100 * min(value / top, 1):.2f}%"


def up(value: float, top: float) -> str:
    return along(max(top - value, 0), top)


def when(point: Point, figures: Figures) -> str:
    """The middle of the point's days."""
    middle = ((point.start - figures.start).days + (point.end - figures.start).days + 1) / 2
    return along(middle, (figures.end - figures.start).days + 1)
