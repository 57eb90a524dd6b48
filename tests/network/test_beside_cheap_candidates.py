"""A network that is costly, or costlier than its estimate, leaves time for cheap candidates."""

import numpy as np
import pytest

from engine.families.network import FAMILY
from engine.search.units import requested_units
from schemas.candidates import Network, Polynomial
from tests.serving import serving
from tests.tables import mixed_table
from tests.training_data import make_data


def test_a_line_finishes_beside_100_layers_on_one_worker(tmp_path):
    deep = {"family": "network", "hidden": [4] * 100, "epochs": 20}
    with serving(tmp_path / "data", workers=1, warm_up="network", compile_ahead=False) as client:
        candidates = [deep, {"family": "polynomial"}]
        job = client.succeed(mixed_table(), target="y", candidates=candidates, time_limit=1.5)
    assert job["result"]["candidates"][1]["state"] == "fitted"


@pytest.mark.parametrize("folds", [None, 5])
@pytest.mark.parametrize("fits", [1, 10, 1_000, 100_000])
def test_the_cheapest_candidate_runs_first_however_low_the_others_estimate(
    fits, folds, monkeypatch
):
    monkeypatch.setattr(FAMILY, "work", lambda *_: {"network.fit": fits})
    data = make_data(np.eye(40, 2), np.arange(40.0), folds=folds)
    candidates = {"deep": Network(hidden=[4] * 100), "line": Polynomial()}
    names = [name for unit in requested_units(candidates, data, 3) for name in unit.candidates]
    assert names == sorted(names, key=["line", "deep"].index)


def test_with_ample_time_short_fits_go_first_and_the_rest_longest_first():
    data = make_data(np.eye(40, 2), np.arange(40.0))
    candidates = {str(epochs): Network(epochs=epochs) for epochs in (3_000, 1, 5_000, 4_000)}
    units = requested_units(candidates, data, 3_600)
    assert [name for unit in units for name in unit.candidates] == ["1", "5000", "4000", "3000"]
