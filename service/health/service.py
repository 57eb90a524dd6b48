"""The ledger's figures in the Prometheus text format."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
    SummaryMetricFamily,
)

from store.counters import Figures

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def exposition(figures: Figures) -> bytes:
    return generate_latest(_Collector(figures))


@dataclass(frozen=True)
class _Collector:
    figures: Figures

    def collect(self) -> Iterator[Metric]:
        figures, gauge, counter = self.figures, GaugeMetricFamily, CounterMetricFamily
        yield _by(gauge, "jobs", "Unfinished jobs.", "state", figures.jobs)
        yield _by(gauge, "queue_depth", "Unfinished units of work.", "state", figures.units)
        yield gauge("modelpick_workers", "Worker processes taking work.", figures.workers)
        yield _by(counter, "jobs_ended", "Jobs that have ended.", "state", figures.outcomes)
        yield _by(counter, "retries", "Units that were sent again.", "reason", figures.retries)
        yield _by(counter, "webhooks", "Attempts to deliver.", "outcome", figures.deliveries)
        yield HistogramMetricFamily(
            "modelpick_queue_wait_seconds",
            "From a job's submission to its start.",
            buckets=figures.wait_buckets,
            sum_value=figures.wait_seconds,
        )
        fits = SummaryMetricFamily("modelpick_fit_seconds", "Time in fits.", labels=["family"])
        for family, count in figures.fits.items():
            fits.add_metric([family], int(count), figures.fit_seconds.get(family, 0.0))
        yield fits


def _by(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    meaning: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    metric = kind(f"modelpick_{name}", meaning, labels=[label])
    for key, value in values.items():
        metric.add_metric([key], value)
    return metric
