from sayso.config.model import Config
from sayso.jsondata import as_decimal
from sayso.policy.rules import Request, rule_on, tallies_for

GROUPS = {
    "default": {"role": "purchasing"},
    "compliance": {"role": "compliance"},
    "board": {"role": "director", "quorum": 2},
}


def configure(*rules, operator=(), groups=GROUPS, **trade):
    tools = {
        "trade": {"source": "desk", "effect": "purchase", **trade},
        "quote": {"source": "desk", "effect": "read"},
    }
    tenant = {"sources": {"desk": {"python": "desk.py"}}, "tools": tools, "rules": rules, "approvers": groups}
    return Config.model_validate({"version": 1, "rules": operator, "tenants": {"desk": tenant}})


def rule(decision, when=None, **more):
    return {"name": decision, "decision": decision, **({"when": when} if when else {}), **more}


def judge(config, arguments, tool="trade", roles=(), planner="trader", earlier=0):
    totals = dict.fromkeys(tallies_for(config, "desk", tool), as_decimal(earlier))
    return rule_on(config, "desk", Request(tool, arguments, "ana", frozenset(roles), planner, totals))


def applies(decision, when, arguments, **request):
    return judge(configure(rule(decision, when)), arguments, **request).rule is not None


def truth(when, arguments, **request):
    """True or False; or None for an error, which applies a deny and not an allow."""
    denies, allows = (applies(each, when, arguments, **request) for each in ("deny", "allow"))
    assert denies or not allows
    return denies if denies == allows else None
