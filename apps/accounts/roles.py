"""What each role may do, by app or by `app.model`. Superusers may do everything; Approvers only decide approvals."""

FLAGS = {"Operator": "is_operator", "Approver": "is_approver", "Auditor": "is_auditor"}

OPERATORS_MANAGE = {"providers", "servers", "agents", "policies", "pauses", "knowledge", "budgets", "approvals.grant"}
OPERATORS_SEE = OPERATORS_MANAGE | {"audit", "approvals", "accounts.group", "workspaces", "turns.dailyusage"}


def grants(permission: str, *, operator: bool, auditor: bool) -> bool:
    """`permission` has Django's form, `app.verb_model`."""
    app, _, codename = permission.partition(".")
    verb, _, model = codename.partition("_")
    subjects = {app, f"{app}.{model}"}
    if verb == "view":
        return auditor or (operator and bool(subjects & OPERATORS_SEE))
    return operator and bool(subjects & OPERATORS_MANAGE)
