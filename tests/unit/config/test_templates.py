from datetime import timedelta

SITES = """version: 1
templates:
  base:
    sources: {erp: {python: erp.py, settings: {region: south, site: 0}}}
    tools:
      read_order: {source: erp, effect: read, roles: [staff]}
    rules: [{name: first, decision: deny, effect: delete}]
  slow:
    extends: base
    tools: {read_order: {timeout: 5m}}
    rules: [{name: second, decision: deny, effect: send}]
  brazil: {extends: [base], language: pt-BR}
tenants:
  a:
    extends: [slow, brazil]
    sources: {erp: {settings: {site: 17}}}
    tools: {read_order: {roles: [manager]}}
    rules: [{name: third, decision: allow, effect: write}]
  b: {extends: base}
"""


def test_maps_merge_rules_append_and_other_lists_are_replaced(load):
    tenant = load(SITES).tenants["a"]
    tool = tenant.tools["read_order"]
    assert tenant.sources["erp"].settings == {"region": "south", "site": 17}
    assert (tool.timeout, tool.roles, tenant.language) == (timedelta(minutes=5), ("manager",), "pt-BR")
    assert [rule.name for rule in tenant.rules] == ["first", "second", "third"]


def test_one_tenants_changes_do_not_reach_another(load):
    tenant = load(SITES).tenants["b"]
    assert tenant.sources["erp"].settings == {"region": "south", "site": 0}
    assert [rule.name for rule in tenant.rules] == ["first"]


def test_null_clears_an_optional_value(load):
    text = SITES + "  c: {extends: base, sources: {erp: {python: null, settings: {}}}}"
    text = text.replace(", settings: {region: south, site: 0}", "")
    source = load(text.replace("settings: {}", "mcp: {command: [erp]}")).tenants["c"].sources["erp"]
    assert (source.python, source.mcp.command) == (None, ("erp",))


def test_inherited_rules_cannot_be_cleared(refusal):
    (problem,) = refusal(SITES.replace("language: pt-BR", "rules: null"))
    assert problem.startswith("12: templates.brazil.rules: this has no value")


def test_a_templates_mistake_is_reported_once_at_its_own_line(refusal):
    assert refusal(SITES.replace("source: erp, effect: read", "source: crm")) == [
        "6: templates.base.tools.read_order.effect: this key is required (for tenants a, b). "
        "Add it, as one of: read, write, send, purchase, delete.",
        "6: templates.base.tools.read_order.source: there is no source named 'crm' (for tenants a, b). "
        "Use one of: erp.",
    ]


def test_a_tenants_mistake_in_an_inherited_map_is_reported_at_the_tenant(refusal):
    (problem,) = refusal(SITES.replace("roles: [manager]", "role: [manager]"))
    assert problem == "17: tenants.a.tools.read_order.role: unknown key. Did you mean 'roles'?"


def test_an_unused_template_is_checked_too(refusal):
    (problem,) = refusal(SITES.replace("tenants:", "  spare: {tols: {}}\ntenants:"))
    assert problem == "13: templates.spare.tols: unknown key. Did you mean 'tools'?"


def test_a_misspelt_template_is_not_buried_under_its_consequences(refusal):
    assert refusal(SITES.replace("[slow, brazil]", "[slwo]")) == [
        "15: tenants.a.extends[0]: there is no template named 'slwo'. Did you mean 'slow'?"
    ]


def test_a_cycle_is_refused(refusal):
    problems = refusal(
        "version: 1\ntemplates: {x: {extends: y}, y: {extends: x}}\ntenants: {a: {extends: x}}"
    )
    assert "Break x -> y -> x." in problems[0]


def test_a_chain_of_templates_is_bounded(refusal):
    chain = "".join(f"  t{n}: {{extends: [t{n + 1}, t{n + 1}]}}\n" for n in range(40))
    problems = refusal(f"version: 1\ntenants: {{a: {{extends: t0}}}}\ntemplates:\n{chain}  t40: {{}}")
    assert "more than 32 deep" in problems[0]
