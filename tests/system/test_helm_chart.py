"""The Helm chart on a real control plane. No container is started: pods' commands run as local processes."""

import tomllib

import pytest
from ruamel.yaml import YAML

from tests.fakes.providers import call, say
from tests.integration.deploy.programs import ROOT
from tests.integration.engine.test_slack_story import reply_with
from tests.support.servers import Redis
from tests.support.sites import Company
from tests.support.waiting import eventually
from tests.system.kubernetes.control_plane import control_plane
from tests.system.kubernetes.release import ARCHIVED, CHART, PARTS, LocalPods, Release, helm
from tests.system.test_archives import let_time_pass

pytestmark = pytest.mark.timeout(400)
SCALED = ("steps.autoscaling.enabled=true", "tools.autoscaling.enabled=true")


@pytest.fixture(scope="module")
def api_server():
    with control_plane() as server:
        yield server


@pytest.fixture
def release(api_server, tmp_path):
    with api_server.client() as client:
        yield Release(api_server, client, tmp_path)


def wait_for_pods(release, count):
    eventually(lambda: [len(release.pods(part)) for part in PARTS] == [count] * 3, "the pods", timeout=60)


def test_the_pods_finish_the_main_story_each_with_only_its_own_secrets(
    release, tmp_path, postgres, slack, model
):
    bot = {"SLACK_BOT_TOKEN": slack.bot_token}
    own = {
        "web": bot | {"SLACK_SIGNING_SECRET": slack.signing_secret, "SAYSO_METRICS_TOKEN": "metrics"},
        "steps": bot | {"MODEL_API_KEY": model.api_key},
        "tools": {"ERP_TOKEN": "the-erp-token"},
    }
    with Redis() as redis, LocalPods(release, tmp_path, postgres, redis, own) as pods:
        [migration] = pods.migrations
        assert migration.startswith("Upgraded the schema")
        for part, env in pods.extra_env.items():
            shared = {"DATABASE_URL", "BROKER_URL", "SECRET_KEY", "CONFIG", "PUBLIC_URL"}
            shared |= {"ARCHIVE_DIR"} if part == "web" else set()
            assert env.keys() == {f"SAYSO_{name}" for name in shared} | own[part].keys()
            assert [pods.probe(part, kind) for kind in ("startup", "liveness", "readiness")] == [200] * 3
        company = Company(pods, tmp_path, model)
        site = company.slack_site(slack)
        company.change(
            models={"main": {"api_key": "${MODEL_API_KEY}"}},
            slack={"bot_token": "${SLACK_BOT_TOKEN}", "signing_secret": "${SLACK_SIGNING_SECRET}"},
        )
        site.change(sources={"erp": {"settings": {"token": "${ERP_TOKEN}"}}})

        model.script(call("read_history", {"order_id": "742"}), say("It waits for part P-17."))
        question = slack.mention("U01", "What is holding up 742?")
        reply_with(slack, question.ts, "It waits for part P-17.")
        slack.mention("U01", "order the part for 742", thread_ts=question.ts)
        [card] = eventually(lambda: slack.messages("C02"), "the card")

        # With no tool worker, the approved call is the work on which that queue's autoscaler acts.
        pods.process("tools").terminate()
        assert pods.process("tools").wait(60) == 0
        pods.kill("tools")
        assert slack.click("U02", card, "approve").status == 200
        release.apply(*SCALED, *ARCHIVED)
        [scaler] = [s for s in release.all("horizontalpodautoscalers") if "tools" in s["metadata"]["name"]]
        assert scaler["spec"]["scaleTargetRef"]["name"] == "sayso-tools"
        metric = scaler["spec"]["metrics"][0]["external"]["metric"]
        labels = [f'{name}="{value}"' for name, value in metric["selector"]["matchLabels"].items()]

        def waiting():
            lines = pods.http.get("/metrics", headers={"Authorization": "Bearer metrics"}).text.splitlines()
            chosen = (line for line in lines if all(word in line for word in (metric["name"], *labels)))
            return sum(float(line.split()[-1]) for line in chosen)

        eventually(waiting, "work that waits for a tool worker")
        pods.start()
        reply_with(slack, question.ts, "Ordered as PO-742-P-17.")
        assert len(site.erp.requests("order_part")) == 1
        eventually(lambda: not waiting(), "no work to wait")
        company.check_and_clear()

        # What the CronJob moves, an operator can verify in a web pod.
        [archiver] = release.start_archiver()["spec"]["containers"]
        needed = {"DATABASE_URL", "SECRET_KEY", "CONFIG", "PUBLIC_URL", "ARCHIVE_DIR"}
        assert pods.variables_of(archiver).keys() == {f"SAYSO_{name}" for name in needed}
        let_time_pass(site, 100)
        moved = pods.run_in(archiver, *archiver["args"])
        assert "archived 2 runs in 1 file" in moved.stdout, moved.stderr
        assert pods.run_in(pods.containers["web"], "audit", "verify").returncode == 0
        assert pods.run_in(pods.containers["tools"], "audit", "verify").returncode == 1


def test_pods_are_confined_and_drained_singly_and_no_migration_runs_beside_them(release, postgres):
    release.add_secret("sayso", {"SAYSO_DATABASE_URL": postgres.new_database()})
    assert len(release.apply()) == 1
    wait_for_pods(release, 2)
    for part in PARTS:
        spec = release.pods(part)[0]["spec"]
        [container] = spec["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}
        assert [volume["name"] for volume in spec["volumes"]] == ["tmp", "home", "site"]  # no API token
    assert release.all("cronjobs") == []
    [service] = release.all("services")
    assert service["spec"]["selector"].items() <= release.pods("web")[0]["metadata"]["labels"].items()

    # The namespace does enforce the level.
    del spec["securityContext"]["runAsNonRoot"]
    refused = release.request("POST", "pods", json={"metadata": {"name": "lax"}, "spec": spec})
    assert (refused.status_code, "restricted" in refused.text) == (403, True)

    def evict(pod):
        name = pod["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        return release.request("POST", f"pods/{name}/eviction", json=eviction).status_code

    first, second = release.pods("tools")
    for pod in (first, second):
        release.report(pod, phase="Running", conditions=[{"type": "Ready", "status": "True"}])
    eventually(lambda: evict(first) == 201, "the budget to allow one eviction", timeout=60)
    assert evict(second) == 429

    assert release.apply(*SCALED, *ARCHIVED, "image.tag=next") == []
    release.start_archiver()
    assert release.apply(*SCALED, *ARCHIVED, "stopped=true") == []
    wait_for_pods(release, 0)
    eventually(lambda: not release.pods("archive"), "the archiver's pod to go", timeout=60)
    assert release.all("horizontalpodautoscalers") == []
    [migration] = release.apply(*SCALED, "image.tag=next")
    assert migration.startswith("The schema is already")
    eventually(lambda: all(release.pods(part) for part in PARTS), "the pods to come back", timeout=60)


def test_a_failed_migration_fails_the_install_and_starts_nothing(release):
    release.add_secret("sayso", {"SAYSO_DATABASE_URL": "mysql://sayso@127.0.0.1/sayso"})
    with pytest.raises(AssertionError, match="pre-install"):
        release.apply()
    assert release.all("deployments") == []
    assert {pod["status"]["phase"] for pod in release.pods("migrate")} == {"Failed"}


def test_the_chart_passes_helms_lint_and_has_the_packages_version(tmp_path):
    linted = helm(tmp_path, "lint", "--strict", CHART)
    assert linted.returncode == 0, linted.stdout
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert YAML(typ="safe").load(CHART / "Chart.yaml")["appVersion"] == version


@pytest.mark.parametrize(
    "setting",
    [
        "step.replicas=3",
        "tools.secrets=mine",
        "tools.replicas=0",
        "web.autoscaling.enabled=true",
        "migrate.secret=sayso-tools",
        "publicUrl=sayso.example",
        "env.SAYSO_SECRET_KEY=in-plain-sight",
        "sharedSecret=",
        "archive.olderThan=90days",
        "archive.secret=sayso-tools",
        "env.SAYSO_ARCHIVE_DIR=/tmp",
    ],
)
def test_a_wrong_value_is_refused(tmp_path, setting):
    refused = helm(tmp_path, "template", "sayso", CHART, "--set", setting)
    assert (refused.returncode, "schema" in refused.stderr) == (1, True)


def rendered_pods(folder, values):
    """Return each part's pod spec, by the part's name."""
    YAML().dump(values, folder / "values.yaml")
    rendered = helm(folder, "template", "sayso", CHART, "--values", folder / "values.yaml").stdout
    specs = [each["spec"].get("jobTemplate", each)["spec"] for each in YAML(typ="safe").load_all(rendered)]
    pods = [spec["template"]["spec"] for spec in specs if "template" in spec]
    return {pod["containers"][0]["name"]: pod for pod in pods}


def test_a_volume_reaches_only_the_parts_that_need_it(tmp_path):
    volume, mount = {"name": "key", "secret": {"secretName": "erp"}}, {"name": "key", "mountPath": "/key"}
    values = {"archive": {"claim": "mine"}, "tools": {"volumes": [volume], "volumeMounts": [mount]}}
    found = {}
    for part, pod in rendered_pods(tmp_path, values).items():
        mounts = {each["name"]: each.get("readOnly", False) for each in pod["containers"][0]["volumeMounts"]}
        assert mounts.keys() == {each["name"] for each in pod["volumes"]}
        found |= {(name, part): mounts[name] for name in mounts.keys() & {"archives", "key"}}
    assert found == {("archives", "web"): True, ("archives", "archive"): False, ("key", "tools"): False}


def test_a_variable_stays_text(tmp_path):
    text = 'a: "b"\n- {{ c }} $(SAYSO_SECRET_KEY) é #'
    variables = [
        pod["containers"][0]["env"] for pod in rendered_pods(tmp_path, {"env": {"NOTE": text}}).values()
    ]
    assert [{"name": "NOTE", "value": text.replace("$", "$$")} in env for env in variables] == [True] * 4
