"""The HTTP route that takes a file, for a question that follows."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field
from starlette.datastructures import UploadFile

from sayso.errors import BadInput, LimitExceeded
from sayso.messages import translator_for
from sayso.web.dependencies import Caller, CurrentRuntime
from sayso_orchestrator.runs.uploads import store_file

router = APIRouter(prefix="/v1/files", tags=["runs"])

_FORM = {
    "type": "object",
    "properties": {"file": {"type": "string", "format": "binary"}},
    "required": ["file"],
}


class StoredFile(BaseModel):
    id: str = Field(description="For `files` of a new run. Nobody else can attach it.")
    name: str
    unread: str | None = Field(description="Why nothing of it can be read. A run's report will say so too.")


async def _sent(request: Request, _caller: Caller) -> AsyncIterator[UploadFile]:
    """Receive the body. FastAPI's own `File` would do so before the token is checked."""
    async with request.form(max_files=1, max_fields=10) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise BadInput("Send multipart/form-data with a part named `file`, as curl -F file=@PATH does.")
        yield file


@router.post(
    "",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}},
)
def upload_file(
    runtime: CurrentRuntime, caller: Caller, file: Annotated[UploadFile, Depends(_sent)]
) -> StoredFile:
    """Store a file. It is deleted after a day, or the tenant's retention if shorter, unless a run has it."""
    stored = store_file(runtime, caller, file.filename or "", file.file.read())
    if stored.file is None:
        most = runtime.config.limits.file_bytes
        raise LimitExceeded(f"{stored.name} is larger than {most} bytes (limits.file_bytes).")
    say = translator_for(runtime.config, caller.tenant_id)
    why = say(f"unread_{stored.unread}", name=stored.name) if stored.unread and not stored.content else None
    return StoredFile(id=stored.file, name=stored.name, unread=why)
