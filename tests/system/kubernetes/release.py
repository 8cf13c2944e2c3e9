"""The chart, installed in a restricted namespace, and its pods' commands as local processes."""

import base64
import json
import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath

from tests.integration.deploy.programs import DEPLOY, run
from tests.support.deployment import Deployment, clean_environment, run_sayso
from tests.support.servers import free_port
from tests.support.waiting import eventually

CHART = DEPLOY / "helm" / "sayso"
PARTS = ("web", "steps", "tools")
ARCHIVED = ("archive.claim=sayso-archives", "archive.olderThan=1m")
_GROUPS = {
    "cronjobs": "apis/batch/v1",
    "jobs": "apis/batch/v1",
    "deployments": "apis/apps/v1",
    "horizontalpodautoscalers": "apis/autoscaling/v2",
    "poddisruptionbudgets": "apis/policy/v1",
}


def helm(folder, *arguments, kubeconfig=os.devnull):
    """Run Helm with none of the user's own settings or clusters."""
    return run("helm", *arguments, env={"HOME": str(folder), "KUBECONFIG": str(kubeconfig)})


class Release:
    def __init__(self, api_server, client, folder):
        self._api_server, self._client, self._folder = api_server, client, folder
        self._namespace = f"test-{secrets.token_hex(4)}"
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        namespace = {"metadata": {"name": self._namespace, "labels": labels}}
        client.post("/api/v1/namespaces", json=namespace).raise_for_status()
        eventually(lambda: self.all("serviceaccounts"), "the namespace's account", timeout=60)

    def request(self, method, path, **options):
        group = _GROUPS.get(path.partition("/")[0], "api/v1")
        return self._client.request(method, f"/{group}/namespaces/{self._namespace}/{path}", **options)

    def all(self, kind):
        return self.request("GET", kind).raise_for_status().json()["items"]

    def pods(self, part):
        label = "app.kubernetes.io/component"
        return [pod for pod in self.all("pods") if pod["metadata"]["labels"][label] == part]

    def add_secret(self, name, values):
        secret = {"metadata": {"name": name}, "stringData": values}
        self.request("POST", "secrets", json=secret).raise_for_status()

    def report(self, pod, **status):
        """Set a pod's status, as its node would."""
        path, kind = f"pods/{pod['metadata']['name']}/status", "application/merge-patch+json"
        patch = json.dumps({"status": status})
        self.request("PATCH", path, content=patch, headers={"Content-Type": kind}).raise_for_status()

    def environment_of(self, container):
        """Return the variables that a node would give the container."""
        variables = {}
        for source in container.get("envFrom", ()):
            variables |= self._secret(source["secretRef"]["name"])
        for variable in container["env"]:
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                variables[variable["name"]] = self._secret(reference["name"])[reference["key"]]
            else:
                variables[variable["name"]] = variable["value"].replace("$$", "$")
        return variables

    def apply(self, *settings):
        """Install or upgrade, and run the hook's pod if one comes. Return what each such run printed."""
        arguments = ["upgrade", "--install", "--reset-values", "sayso", CHART, "--namespace", self._namespace]
        arguments += [f"--set={setting}" for setting in settings]
        printed = []
        with ThreadPoolExecutor() as threads:
            running = threads.submit(helm, self._folder, *arguments, kubeconfig=self._api_server.kubeconfig())

            def is_done():
                waiting = [pod for pod in self.pods("migrate") if pod["status"]["phase"] == "Pending"]
                printed.extend(map(self._run_to_its_end, waiting))
                return running.done()

            eventually(is_done, "Helm to finish", timeout=130)
        done = running.result()
        assert done.returncode == 0, (done.stderr, printed)
        assert "PodSecurity" not in done.stderr
        return printed

    def start_archiver(self):
        """Start a Job as `kubectl create job --from cronjob/sayso-archive` does, and return its pod."""
        [cron] = self.all("cronjobs")
        owner = {"apiVersion": "batch/v1", "kind": "CronJob"}
        owner |= {key: cron["metadata"][key] for key in ("name", "uid")}
        job = {"metadata": {"name": "now", "ownerReferences": [owner]}}
        self.request("POST", "jobs", json=cron["spec"]["jobTemplate"] | job).raise_for_status()
        return eventually(lambda: self.pods("archive"), "the archiver's pod", timeout=60)[0]

    def _run_to_its_end(self, pod):
        [container] = pod["spec"]["containers"]
        assert container["command"] == ["sayso"]
        env = clean_environment(**self.environment_of(container))
        done = run_sayso(*container["args"], env=env, cwd=self._folder)
        self.report(pod, phase="Failed" if done.returncode else "Succeeded")
        return done.stdout + done.stderr

    def _secret(self, name):
        encoded = self.request("GET", f"secrets/{name}").raise_for_status().json()["data"]
        return {key: base64.b64decode(value).decode() for key, value in encoded.items()}


class LocalPods(Deployment):
    """One pod of each part. Only addresses, ports and paths are changed, to this machine's."""

    def __init__(self, release, folder, postgres, redis, own_secrets):
        super().__init__(folder, postgres, redis)
        shared = ("database_url", "broker_url", "secret_key")
        values = {f"SAYSO_{name.upper()}": self.variables[name] for name in shared}
        release.add_secret("sayso", values | {"STRAY": "meant for no pod"})
        for part, values in own_secrets.items():
            release.add_secret(f"sayso-{part}", values)
        self._release, self._volumes = release, {"site": folder, "archives": folder / "archives"}
        self._volumes["archives"].mkdir()
        self.migrations = release.apply(f"publicUrl={self.url}", *ARCHIVED)
        self.ports = {"web": self.port, "steps": free_port(), "tools": free_port()}
        self.containers = {}
        for part in PARTS:
            pod, *_ = eventually(lambda part=part: release.pods(part), f"a pod of {part}", timeout=60)
            [container] = pod["spec"]["containers"]
            assert container["command"] == ["sayso"]
            [port] = container["ports"]
            local = {"0.0.0.0": "127.0.0.1", str(port["containerPort"]): str(self.ports[part])}
            self.commands[part] = [local.get(word, word) for word in container["args"]]
            self.containers[part], self.extra_env[part] = container, self.variables_of(container)
        shared_by_all = set.intersection(*(set(env.items()) for env in self.extra_env.values()))
        self.env = clean_environment(**dict(shared_by_all))

    def variables_of(self, container):
        """Return the container's variables, with each path into a volume leading to that volume's folder."""
        variables = self._release.environment_of(container)
        for mount in container["volumeMounts"]:
            for name, value in variables.items():
                if mount["name"] in self._volumes and PurePath(value).is_relative_to(mount["mountPath"]):
                    inner = PurePath(value).relative_to(mount["mountPath"])
                    variables[name] = str(self._volumes[mount["name"]] / inner)
        return variables

    def run_in(self, container, *arguments):
        return run_sayso(*arguments, env=clean_environment(**self.variables_of(container)), cwd=self.folder)

    def probe(self, part, kind):
        """Make a probe's request, and return the status."""
        container = self.containers[part]
        target = container[f"{kind}Probe"]["httpGet"]
        assert target["port"] == container["ports"][0]["name"]
        return self.http.get(f"http://127.0.0.1:{self.ports[part]}{target['path']}").status_code
