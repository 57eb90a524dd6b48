"""Loading the model in a folder that `modelpick run` saved."""

import re
from pathlib import Path

from schemas.artifacts import ONNX_MODEL, TRANSFORMS
from schemas.datasets import Column, Dataset, Read
from schemas.jobs import Job
from schemas.limits import Limits
from schemas.transforms import CategoryColumn, FittedColumn, Transforms
from service.cli.run.folder import JOB_FILE, PROFILE_FILE
from service.cli.run.text import stop
from service.datasets.formats.source import Training, positional_name
from service.predictions.loaded import Loaded
from service.predictions.model import Model

_POSITIONAL = re.compile(r"column_(\d{1,6})")


def load_run(folder: Path, limits: Limits) -> Loaded:
    profile = folder / PROFILE_FILE
    try:
        model = Model((folder / ONNX_MODEL).read_bytes())
        # The service at --url may have been newer, and said more than this version knows.
        job = Job.model_validate_json((folder / JOB_FILE).read_bytes(), extra="ignore")
        # A card of 0.1.0 has no `seen`.
        if profile.exists() or any(each.seen for each in model.card.inputs):
            table = Dataset.model_validate_json(profile.read_bytes(), extra="ignore")
            training = Training.of(table.read, table.columns, job.spec.target)
        else:
            transforms = Transforms.model_validate_json((folder / TRANSFORMS).read_bytes())
            training = _inferred(job, transforms)
        return Loaded(model, training, limits)
    except OSError as error:
        stop(f"{error.filename}: {error.strerror}. FOLDER must hold what `modelpick run` saved.")
    # onnxruntime's errors share no narrower class.
    except Exception:
        stop(f"The files in {folder} are damaged, or not of one run. Repeat `modelpick run`.")


def _inferred(job: Job, transforms: Transforms) -> Training:
    """What a folder of 0.1.0, which has no profile, still shows of the training file."""
    assert job.result
    spec = job.spec
    parts = transforms.members or [transforms]
    columns = {each.name: _profile(each) for part in parts for each in part.columns}
    names = [spec.target, *(spec.features or ()), *spec.exclude, *columns]
    names += [name for finding in job.result.findings for name in finding.columns]
    if spec.split.column:
        names.append(spec.split.column)
    numbers = [int(found[1]) for name in names if (found := _POSITIONAL.fullmatch(name))]
    if len(numbers) < len(names):
        # The order of the columns is unknown, so new rows need a header.
        return Training(Read(format="csv"), [spec.target], spec.target, columns)
    in_order = [positional_name(position) for position in range(max(numbers))]
    return Training(Read(format="csv", header=False), in_order, spec.target, columns)


def _profile(fitted: FittedColumn) -> Column:
    """Its counts are lower bounds. Pooled values may have been anything, blanks included."""
    if isinstance(fitted, CategoryColumn):
        has_blanks = fitted.other or "" in fitted.categories
        distinct = len([value for value in fitted.categories if value])
        if fitted.other:
            distinct += 1
    else:
        has_blanks, distinct = fitted.indicator, 0
    return Column(name=fitted.name, type=fitted.type, missing=int(has_blanks), distinct=distinct)
