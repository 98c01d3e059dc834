"""What a run shows on the terminal."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from griot.evals.results import Results
from griot.evals.suite import Suite
from griot.evals.transcript import Run


@contextmanager
def progress(run: Run, suite: Suite) -> Iterator[Callable[[], None]]:
    """A bar of turns for each model, on standard error."""
    totals: Counter[str] = Counter()
    for each in run.conversations:
        totals[each.model] += len(suite.cases[each.case].turns)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True)) as display:
        bars = {model: display.add_task(model, total=total) for model, total in totals.items()}

        def show() -> None:
            for model, bar in bars.items():
                played = sum(len(each.exchanges) for each in run.conversations if each.model == model)
                display.update(bar, completed=played)

        yield show


def conclusion(run: Run, results: Results) -> Iterator[str]:
    for standing in results.standings:
        score = "no score" if standing.score is None else f"{standing.score:.1f}"
        yield f"{standing.model}: {standing.status}, {score}"
        yield from (f"  {line}" for line in standing.objections)
    yield from run.missing_returns
    if run.spent is None and any(each.exchanges for each in run.conversations):
        yield "The endpoint reported no cost, so --max-cost could not apply."
