"""How often a table's test rows have been looked at, across jobs, seeds and uploads."""

from collections import defaultdict
from collections.abc import Iterable

from pydantic import ConfigDict
from sqlalchemy import Text, bindparam, func, insert, select, update

from schemas.base import Schema
from schemas.results import Finding, Result
from schemas.work import Look
from store.database import Database, Transaction
from store.tables import choices, jobs, looks

_SUBJECT = bindparam("named", type_=Text)
_MODELS = select(func.count(), func.count().filter(looks.c.model == bindparam("scored"))).where(
    looks.c.subject == _SUBJECT
)
_CHOSEN_ON = select(choices.c.chosen_on).where(choices.c.subject == _SUBJECT)
_CHOOSE = update(choices).where(choices.c.subject == _SUBJECT)


def record(transaction: Transaction, subject: str, look: Look, result: Result) -> Result:
    """The result with its `test_looks`, and a warning if due. The subject must be locked."""
    models, seen = transaction.run(_MODELS, named=subject, scored=look.model or "").one()
    if look.model is not None and not seen:
        transaction.run(insert(looks), subject=subject, model=look.model)
        models += 1

    stored: bytes | None = transaction.run(_CHOSEN_ON, named=subject).scalar()
    earlier = int.from_bytes(stored or b"", "little")
    chosen_on = earlier | int.from_bytes(look.chosen_on, "little")
    packed = _packed(chosen_on)
    if stored is None:
        transaction.run(insert(choices), subject=subject, chosen_on=packed)
    elif chosen_on != earlier:
        transaction.run(_CHOOSE, named=subject, chosen_on=packed)

    findings = result.findings
    tested = int.from_bytes(look.tested, "little")
    spent = (tested & earlier).bit_count()
    if look.model is not None and (models > 1 or spent):
        findings = [*findings, _reused(models, spent, tested.bit_count())]
    return result.model_copy(update={"test_looks": models, "findings": findings})


def _reused(models: int, spent: int, tested: int) -> Finding:
    reasons = []
    if models > 1:
        reasons.append(
            f"{models} different models have now been scored on test rows of this table and "
            "target, and the best of several looks is partly luck"
        )
    if spent:
        reasons.append(
            f"earlier jobs chose among candidates on {spent:,} of these {tested:,} test rows"
        )
    message = (
        f"The test error may be optimistic: {'; also, '.join(reasons)}. Explore with "
        "`score_test: false` and one seed, then score the chosen spec once, or test on new rows."
    )
    return Finding(code="test_reused", message=message)


def _packed(mask: int) -> bytes:
    return mask.to_bytes((mask.bit_length() + 7) // 8, "little")


class SavedLooks(Schema):
    """The looks at one table and target, in a form that outlives a temporary ledger."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    subject: str
    models: list[str]
    chosen_on: bytes


def dump(database: Database, job_id: str) -> SavedLooks:
    with database.reading() as connection:
        subject = connection.execute(select(jobs.c.subject).where(jobs.c.id == job_id)).scalar_one()
        models = connection.scalars(select(looks.c.model).where(looks.c.subject == subject)).all()
        chosen_on = connection.scalar(_CHOSEN_ON, {"named": subject})
    return SavedLooks(subject=subject, models=list(models), chosen_on=chosen_on or b"")


def load(database: Database, dumps: Iterable[SavedLooks]) -> None:
    """Into a ledger that has none yet."""
    models: set[tuple[str, str]] = set()
    chosen_on: dict[str, int] = defaultdict(int)
    for seen in dumps:
        models.update((seen.subject, model) for model in seen.models)
        chosen_on[seen.subject] |= int.from_bytes(seen.chosen_on, "little")
    with database.writing() as transaction:
        for subject, model in models:
            transaction.run(insert(looks), subject=subject, model=model)
        for subject, mask in chosen_on.items():
            transaction.run(insert(choices), subject=subject, chosen_on=_packed(mask))
