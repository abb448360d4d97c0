"""How long the review app takes to open a large run, in a real Chromium."""

import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.speed import LARGER, play
from benchmarks.worlds import plant
from optimizer.report.markdown_escaping import table
from optimizer.runs.result import Result
from tests.support.browser import chromium, review_app

TIMES = 5


def report() -> None:
    rows = []
    for name, shape in LARGER.items():
        with tempfile.TemporaryDirectory() as home, chromium() as browser:
            play("run", plant("usual", 0, shape), 16, 0, Path(home))
            (folder,) = Path(home).glob("runs/2*")
            started = time.perf_counter()
            with review_app(folder) as address:
                start_up = time.perf_counter() - started
                urls = (address, (folder / "report.html").as_uri())
                loads = [median(_load(browser, url) for _ in range(TIMES)) for url in urls]
            rollouts = Result.read(folder).spent.rollouts
        rows.append([name, f"{rollouts:,}", *(f"{s:.2f} s" for s in (start_up, *loads))])
    print(table(["run", "rollouts", "the command starts", "its page loads", "report.html"], rows))


def _load(browser, url: str) -> float:
    with browser.new_page() as page:
        started = time.perf_counter()
        page.goto(url)
        page.locator("h1").wait_for()
        return time.perf_counter() - started
