"""`report.html`: one page with no scripts and nothing to fetch."""

import json
import re
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from engine.wording import counted, figure, listing
from schemas.jobs import Job
from service.reports import error_plots, leaderboard, prediction_plots, wording
from service.reports.fit_plot import fit_plot
from service.reports.sources import Sources
from service.reports.summary import Summary

# A key of the spec, as messages quote it.
_KEY = re.compile(r"`([a-z][a-z_.: ]*)`")


# It compiles each template on first use, and keeps it.
_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(
    words=wording,
    counted=counted,
    figure=figure,
    listing=listing,
    as_json=partial(json.dumps, indent=2, ensure_ascii=False),
    around_keys=_KEY.split,
)


def render_page(job: Job, sources: Sources) -> str:
    summary, predictions = Summary.of(job), sources.predictions
    charts = [
        error_plots.sweep(summary, "degree"),
        error_plots.sweep(summary, "lambda_"),
        # The leaderboard itself draws the error bars of its first lines.
        error_plots.ranking(summary) if len(summary.places) > leaderboard.FIRST else None,
        error_plots.learning_curve(summary),
        sources.fitted and fit_plot(job.spec.target, predictions, sources.fitted),
        prediction_plots.scatter(summary, predictions),
    ]
    page = _TEMPLATES.get_template("report.html").render(
        job=job,
        summary=summary,
        table_name=sources.table_name,
        comparison=leaderboard.comparison(summary),
        leaderboard=leaderboard.leaderboard(summary),
        charts=[chart for chart in charts if chart],
        confusion=prediction_plots.confusion(summary, predictions),
    )
    return page.lstrip()
