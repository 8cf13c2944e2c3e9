"""Builds a client for Gemini, through its own API or Vertex AI. Importing this module loads google-genai."""

import os
from typing import Any

import google.auth
import httpx2
from google.auth.exceptions import GoogleAuthError
from google.genai import Client
from google.genai.types import HttpOptions, HttpRetryOptions
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.google_cloud import GoogleCloudProvider

from sayso.errors import SetupError
from sayso_orchestrator.planners.llm.connection import Connection

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class _OneRequestModel(GoogleModel):
    async def _build_content_and_config(self, *args: Any, **options: Any) -> Any:
        """Stop the SDK from continuing a long reply in further requests, for which nothing is reserved."""
        contents, config = await super()._build_content_and_config(*args, **options)
        config["automatic_continuation"] = False
        return contents, config


def google_client(connection: Connection) -> GoogleModel:
    options = HttpOptions(
        base_url=connection.base_url,
        headers={name.lower(): value for name, value in connection.headers},  # to replace the SDK's own
        retry_options=HttpRetryOptions(attempts=1),
        # Left to choose, the SDK takes aiohttp if that is installed, whose errors pydantic-ai does not read.
        httpx_async_client=httpx2.AsyncClient(),
    )
    if connection.provider == "google":
        options.api_version = "v1beta"
        sdk = Client(vertexai=False, api_key=connection.api_key, http_options=options)
        return _OneRequestModel(connection.name, provider=GoogleProvider(client=sdk))
    sdk = Client(vertexai=True, http_options=options, **_vertex_account(connection))
    return _OneRequestModel(connection.name, provider=GoogleCloudProvider(client=sdk))


def _vertex_account(connection: Connection) -> dict[str, Any]:
    region = connection.region or os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
    if connection.api_key and not (connection.project or connection.region):
        return {"api_key": connection.api_key}
    model = f"The model google-cloud:{connection.name}"
    account: dict[str, Any] = {"api_key": connection.api_key}
    project = os.environ.get("GOOGLE_CLOUD_PROJECT")
    if not connection.api_key:
        try:
            credentials, project = google.auth.default(scopes=[_SCOPE])
        except GoogleAuthError:
            raise SetupError(
                f"{model} needs an api_key, or Google's default credentials. "
                "Set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file."
            ) from None
        account = {"credentials": credentials}
    if not (project := connection.project or project):
        raise SetupError(f"{model} needs a project.")
    return account | {"project": project, "location": region}
