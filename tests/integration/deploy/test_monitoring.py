"""The alert rules, the dashboards and their pages agree with what a server really exports."""

import json
import re
from collections import defaultdict

import pytest
from ruamel.yaml import YAML

from tests.integration.deploy.programs import DEPLOY, ROOT, output_of
from tests.integration.telemetry.scraping import samples
from tests.support.sites import Company

ALERTS = [
    rule
    for group in YAML(typ="safe").load(DEPLOY / "prometheus/alerts.yml")["groups"]
    for rule in group["rules"]
]
DASHBOARDS = [json.loads(path.read_text()) for path in sorted(DEPLOY.glob("grafana/dashboards/*.json"))]
TARGETS = [target for board in DASHBOARDS for panel in board["panels"] for target in panel["targets"]]
CASES = ROOT / "tests/integration/deploy/alert_cases.yml"


@pytest.fixture
def scrape(deployments, tmp_path, model):
    """After a purchase, since a tool has series only once it has been called."""
    deployment = deployments("embedded")
    deployment.start()
    company = Company(deployment, tmp_path, model)
    site = company.site()
    run = site.start("order the part for 742")
    site.decide(*site.pending())
    site.finished(run)
    yield deployment.http.get("/metrics").raise_for_status().text
    company.check_and_clear()


def not_exported(query, scrape):
    """The metrics, labels and label values that a query, or its legend or summary, names in vain."""
    exported = defaultdict(lambda: defaultdict(set))
    for sample in samples(scrape):
        for label, value in sample.labels.items():
            exported[sample.name][label].add(value)
    missing, labels = [], set()
    for name, matchers in re.findall(r"\b(sayso_\w+)(?:\{(.*?)\})?", query):
        if name not in exported:
            missing.append(name)
            continue
        labels |= exported[name].keys()
        for label, values in re.findall(r'(\w+)[=!~]+"(.*?)"', matchers):
            missing += sorted(set(values.split("|")) - {"$tenant"} - exported[name].get(label, set()))
    named = re.findall(r"\b(?:by|without|on|ignoring) \((.*?)\)|\{\{ ?(?:\$labels\.)?(\w+) ?\}\}", query)
    return missing + sorted({label for each in named for label in "".join(each).split(", ")} - labels)


def test_whatever_the_rules_the_dashboards_and_the_docs_name_is_exported(scrape):
    queries = [
        *(f"{alert['expr']} {alert['annotations']['summary']}" for alert in ALERTS),
        *(f"{target['expr']} {target.get('legendFormat', '')}" for target in TARGETS),
        *(variable["query"] for board in DASHBOARDS for variable in board["templating"]["list"]),
    ]
    assert [query for query in queries if "sayso_" not in query and 'up{job="sayso"}' not in query] == []
    assert {query: missing for query in queries if (missing := not_exported(query, scrape))} == {}
    mistaken = 'sum by (site) (sayso_run_total + sayso_workers{queue="step"}) {{who}}'
    assert not_exported(mistaken, scrape) == ["sayso_run_total", "step", "site", "who"]

    documented = re.findall(
        r"^\| `(sayso_\w+)`", (ROOT / "docs/reference/metrics.md").read_text(), re.MULTILINE
    )
    assert sorted(documented) == sorted(re.findall(r"^# TYPE (\w+)", scrape, re.MULTILINE))
    output_of("promtool", "check", "metrics", input=scrape)


def test_prometheus_accepts_its_configuration_and_the_dashboards_queries(tmp_path):
    # The token's file exists only in the container.
    output_of("promtool", "check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yml")
    rules = [
        {"record": f"panel_{number}", "expr": re.sub(r"\$__\w+", "5m", target["expr"])}
        for number, target in enumerate(TARGETS)
    ]
    (tmp_path / "panels.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    output_of("promtool", "check", "rules", DEPLOY / "prometheus/alerts.yml", tmp_path / "panels.yml")


def test_each_alert_fires_when_it_should_and_has_a_runbook_entry():
    names = [alert["alert"] for alert in ALERTS]
    assert re.findall(r"^## (\w+)$", (ROOT / "docs/how-to/runbook.md").read_text(), re.MULTILINE) == names
    for alert in ALERTS:
        assert alert["annotations"]["runbook"] == f"docs/how-to/runbook.md#{alert['alert'].lower()}"
    assert set(re.findall(r'alertname="(\w+)"', CASES.read_text())) == set(names)
    output_of("promtool", "test", "rules", CASES)
