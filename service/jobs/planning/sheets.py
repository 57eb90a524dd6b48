"""A workbook's sheets that were not read."""

from engine.wording import listed, quoted
from schemas.datasets import Dataset, matching_names
from schemas.errors import ProblemError
from schemas.results import Finding


def check_target_sheet(target: str, dataset: Dataset) -> None:
    """Refuses a target that the table lacks, where another sheet may have it."""
    others = dataset.read.other_sheets
    if not others or any(column.name == target for column in dataset.columns):
        return
    having = [sheet for sheet, names in others.items() if matching_names(names)(target) in names]
    unread = [sheet for sheet, names in others.items() if not names]
    if having or unread:
        where = f"It is on {listed(having)}" if having else f"It may be on {listed(unread)}"
        raise ProblemError(
            "unknown_column",
            f"The sheet {quoted(str(dataset.read.sheet))} has no column {quoted(target)}. {where}. "
            "Upload the file with that sheet's name in the form field `sheet`.",
            pointer="/target",
        )


def sheet_findings(dataset: Dataset) -> list[Finding]:
    read = dataset.read
    if not read.other_sheets:
        return []
    message = (
        f"Only the sheet {quoted(str(read.sheet))} was read. The workbook also has "
        f"{listed(read.other_sheets)}. To read another, name it in the form field `sheet`."
    )
    return [Finding(code="other_sheets", message=message)]
