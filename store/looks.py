"""How often a table's test rows have been looked at, across jobs, seeds and uploads."""

from sqlalchemy import Text, bindparam, func, insert, select, update

from schemas.results import Finding, Result
from schemas.work import Look
from store.database import Transaction
from store.tables import choices, looks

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
    packed = chosen_on.to_bytes((chosen_on.bit_length() + 7) // 8, "little")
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
