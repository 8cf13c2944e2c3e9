"""The Compose file's Sayso services as local processes, with its commands and its environments."""

import json
import shutil

from tests.integration.deploy.programs import DEPLOY, output_of
from tests.support.deployment import Deployment, clean_environment

SHARED = {
    "POSTGRES_PASSWORD": "the-database-password",
    "SAYSO_SECRET_KEY": "the-secret-key",
    "SAYSO_METRICS_TOKEN": "the-metrics-token",
    "GRAFANA_PASSWORD": "the-grafana-password",
}


def filled_in(folder, values):
    """A copy of deploy/, with each example copied and filled in as an operator would."""
    copy = shutil.copytree(DEPLOY, folder / "deploy", ignore=shutil.ignore_patterns("*.env"))
    for example in copy.rglob("*.example"):
        lines = example.read_text().splitlines()
        filled = (line + values.get(line[:-1], "") if line.endswith("=") else line for line in lines)
        example.with_suffix("").write_text("\n".join(filled))
    return copy


def services_of(copy):
    resolved = output_of("docker-compose", "config", "--format", "json", cwd=copy, env=clean_environment())
    return json.loads(resolved)["services"]


class Composed(Deployment):
    """Only addresses and paths are changed, to this machine's."""

    def __init__(self, folder, postgres, redis, secrets):
        super().__init__(folder, postgres, redis)
        self.services = services_of(filled_in(folder, {**SHARED, **secrets, "SAYSO_SITE": str(folder)}))
        site, archives = self.services["web"]["volumes"]
        (folder / archives["source"]).mkdir()
        self._local = {
            "postgresql://sayso:the-database-password@postgres:5432/sayso": self.variables["database_url"],
            "redis://redis:6379/0": redis.url,
            f"{site['target']}/": f"{site['source']}/",
            archives["target"]: str(folder / archives["source"]),
            "0.0.0.0": "127.0.0.1",
            ":8000": f":{self.port}",
        }
        self.env = clean_environment(**self._environment_of("migrate"))
        self.extra_env = {name: self._environment_of(name) for name in self.commands}
        self.commands = {name: self.localised(self.services[name]["command"]) for name in self.commands}

    def sayso(self, *arguments, stdin=""):
        is_migration = arguments == ("migrate",)
        return super().sayso(
            *(self.services["migrate"]["command"] if is_migration else arguments), stdin=stdin
        )

    def localised(self, words):
        return [str(self.port) if word == "8000" else self._here(word) for word in words]

    def _environment_of(self, name):
        return {key: self._here(value) for key, value in self.services[name]["environment"].items()}

    def _here(self, text):
        for there, here in self._local.items():
            text = text.replace(there, here)
        return text
