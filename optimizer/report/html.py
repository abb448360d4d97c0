"""`report.html`, and the pages of the review app. They hold no script, and load nothing."""

from base64 import b64encode
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote

import jinja2

from optimizer.ablation.result import Ablation
from optimizer.report import ablation_wording, plots, wording
from optimizer.report import html_sections as sections
from optimizer.report import review_status as standing
from optimizer.report import trace_comparison as traces
from optimizer.report.ablation_plot import plot
from optimizer.report.caveats import caveats
from optimizer.runs.folder import RunFolder

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"


@dataclass(frozen=True)
class Actions:
    """What a page needs in the app. A report has none."""

    token: str
    rewording: str = ""
    """The id of the change whose form is open."""


def run_page(run: RunFolder, actions: Actions | None = None) -> str:
    return render(
        "run",
        app=actions,
        run=run,
        name=run.path.resolve().name,
        result=run.result,
        sections=sections.sections(run),
        clusters=sections.clusters(run),
        frontier=plots.score_against_cost(run.result),
        timeline=plots.over_time(run.record.timeline, run.result.spent.rollouts),
    )


def render(page: str, /, **values: object) -> str:
    return environment().get_template(f"{page}.html").render(values)


@cache
def environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.PackageLoader("optimizer.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.globals |= {
        "POLICY": POLICY,
        "wording": wording,
        "caveats": caveats,
        "standing": standing,
        "ablation_wording": ablation_wording,
        "parted": traces.parted,
        "ablation_image": _ablation_image,
        "run_url": run_url,
    }
    return made


def run_url(name: str) -> str:
    return f"/runs/{quote(name, safe='', errors='replace')}"


def _ablation_image(ablation: Ablation) -> str:
    return f"data:image/svg+xml;base64,{b64encode(plot(ablation).encode()).decode()}"
