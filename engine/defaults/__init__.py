"""The defaults that need the table's rows: the split's method, and the features without leaks.

They are settled once, in a job's first step, and the ledger keeps the revised plan.
"""

from engine.data.preparation import Prepared, prepare_table
from engine.data.table import Table
from engine.defaults.leaks import without_leaks
from engine.defaults.split import choose_split
from engine.defaults.split_findings import split_findings
from schemas.work import Plan


def settle(asked: Plan, table: Table) -> tuple[Plan, Prepared]:
    """The plan with nothing left open, and what it prepares."""
    choice = None
    if asked.spec.split.method == "auto":
        choice, plan, prepared = choose_split(asked, table)
    else:
        plan, prepared = asked, prepare_table(asked, table)
    findings = []
    if plan.drops_leaks and (dropped := without_leaks(plan, prepared.data)):
        features, finding = dropped
        plan = plan.revised(features=features)
        prepared = prepare_table(plan, table)
        findings.append(finding)
    if choice:
        findings = split_findings(choice, asked, plan, prepared, table) + findings
    update = {"drops_leaks": False, "findings": findings + plan.findings}
    return plan.model_copy(update=update), prepared
