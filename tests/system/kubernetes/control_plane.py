"""A real Kubernetes API server, with etcd and the controllers, on loopback. It has no node."""

import json
import secrets
import shutil
import signal
import ssl
from contextlib import ExitStack, contextmanager

import httpx2
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.servers import _Server, free_port

_CONTROLLERS = "deployment,replicaset,job,serviceaccount,garbagecollector,disruption"


class _Program(_Server):
    _crash_signal = signal.SIGKILL

    def _prepare(self):
        pass

    def _process_options(self):
        # No proxy, cluster or credential of whoever runs the tests reaches it.
        return {"cwd": self._folder, "env": {}, "executable": shutil.which(self._command()[0])}


class _Etcd(_Program):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def _prepare(self):
        self._peer = f"http://127.0.0.1:{free_port()}"

    def _command(self):
        return [
            "etcd",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={self._peer}",
            f"--initial-advertise-peer-urls={self._peer}",
            f"--initial-cluster=default={self._peer}",
        ]

    def _answers(self):
        try:
            return httpx2.get(f"{self.url}/health", trust_env=False).is_success
        except httpx2.TransportError:
            return False


class ApiServer(_Program):
    def __init__(self, etcd):
        super().__init__()
        self._etcd, self._token = etcd, secrets.token_hex()

    def client(self):
        return httpx2.Client(
            base_url=f"https://127.0.0.1:{self.port}",
            headers={"Authorization": f"Bearer {self._token}"},
            verify=ssl.create_default_context(cafile=self._folder / "apiserver.crt"),
            trust_env=False,
            timeout=60,
        )

    def kubeconfig(self):
        """Write the file that points a program at this server, and return its path."""
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": "apiserver.crt"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path = self._folder / "kubeconfig"
        if not path.exists():
            path.touch(0o600)
            path.write_text(json.dumps(config))
        return path

    def _prepare(self):
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        (self._folder / "accounts.key").write_bytes(key)
        (self._folder / "tokens.csv").write_text(f"{self._token},test,test,system:masters\n")

    def _command(self):
        return [
            "kube-apiserver",
            f"--etcd-servers={self._etcd.url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # it would refuse to advertise loopback
            f"--secure-port={self.port}",
            "--permit-address-sharing",  # with `free_port`, which keeps it reserved
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.0.0.0/24",
        ]

    def _answers(self):
        try:
            with self.client() as client:
                return client.get("/readyz").is_success
        except (OSError, httpx2.TransportError):
            return False


class _Controllers(_Program):
    def __init__(self, api_server):
        super().__init__()
        self._api_server = api_server

    def _command(self):
        return [
            "kube-controller-manager",
            f"--kubeconfig={self._api_server.kubeconfig()}",
            f"--controllers={_CONTROLLERS}",
            "--leader-elect=false",
            "--secure-port=0",
        ]

    def _answers(self):
        with self._api_server.client() as client:
            return client.get("/api/v1/namespaces/default/serviceaccounts/default").is_success


@contextmanager
def control_plane():
    """Yield the API server, once the controllers work."""
    for program in ("etcd", "kube-apiserver", "kube-controller-manager", "helm"):
        if not shutil.which(program):
            pytest.skip(f"Not installed: {program} (.ci/run installs it)")
    with ExitStack() as running:
        api_server = running.enter_context(ApiServer(running.enter_context(_Etcd())))
        running.enter_context(_Controllers(api_server))
        yield api_server
