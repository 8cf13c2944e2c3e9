"""Builds a client for Amazon Bedrock's Converse API. Importing this module loads boto3."""

from typing import Any

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.providers.bedrock import BedrockProvider

from sayso.errors import SetupError
from sayso_orchestrator.planners.llm.connection import CONNECT_SECONDS, Connection

# pydantic-ai calls boto3 on anyio's threads, of which there are this many.
_CONNECTIONS = 40


def bedrock_client(connection: Connection) -> BedrockConverseModel:
    headers = dict(connection.headers)
    if connection.api_key:
        headers = {"Authorization": f"Bearer {connection.api_key}"} | headers

    def add_headers(request: Any, **_: Any) -> None:
        request.headers.update(headers)

    try:
        sdk = _sdk(connection)
    except BotoCoreError as error:
        raise SetupError(
            f"AWS's settings for the model bedrock:{connection.name} could not be read "
            f"({type(error).__name__}). Check AWS_PROFILE and the files in ~/.aws."
        ) from None
    # After signing, since a gateway may remove its own headers before AWS checks the signature.
    sdk.meta.events.register("before-send.bedrock-runtime", add_headers)
    return BedrockConverseModel(connection.name, provider=BedrockProvider(bedrock_client=sdk))


def _sdk(connection: Connection) -> Any:
    session = boto3.Session(region_name=connection.region)
    model = f"The model bedrock:{connection.name}"
    if not session.region_name:
        raise SetupError(f"{model} needs a region, such as us-east-1.")
    if not connection.api_key and session.get_credentials() is None:
        raise SetupError(f"{model} needs an api_key, or AWS credentials such as a role or AWS_PROFILE.")
    config = Config(
        retries={"total_max_attempts": 1},
        connect_timeout=CONNECT_SECONDS,
        # A thread cannot be cancelled, so this is what frees it after a request has been given up.
        read_timeout=connection.timeout + 1,
        max_pool_connections=_CONNECTIONS,
        # With a key, boto3 must not look for credentials, which can mean asking the machine's metadata.
        signature_version=UNSIGNED if connection.api_key else "v4",
    )
    return session.client("bedrock-runtime", endpoint_url=connection.base_url, config=config)
