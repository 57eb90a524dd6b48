"""The API plans jobs without the libraries, and a worker says what a library lacks."""

import subprocess
import sys
from pathlib import Path

START = """
import sys
from engine.context import never_cancelled
from engine.families import family_of
from engine.search.scoring import score
from schemas.candidates import Boosting, Forest
from tests.training_data import make_data
data = make_data({"x": range(40)}, [0.0, 1.0] * 20)
"""


def printed(script):
    root = Path(__file__).parents[2]
    return subprocess.check_output([sys.executable, "-c", START + script], cwd=root, text=True)


def test_estimates_import_neither_library():
    script = """
for spec in Boosting(), Forest():
    family_of(spec).seconds(spec, data, 30), family_of(spec).memory(spec, data.shape(30))
print({"lightgbm", "sklearn"} & set(sys.modules))
"""
    assert printed(script) == "set()\n"


def test_without_openmp_a_boosting_fit_says_what_to_install(tmp_path):
    (tmp_path / "lightgbm.py").write_text("import ctypes\nctypes.CDLL('libgomp-absent.so.1')")
    script = f"""
sys.path.insert(0, {str(tmp_path)!r})
print(next(score({{"c1": Boosting()}}, data.folds, data, never_cancelled)).score.failure)
"""
    failure = printed(script)
    assert "install libgomp1" in failure
    assert "libomp on macOS" in failure
