"""GET /docs: FastAPI's Swagger UI. The page takes tokens, so it may load nothing from another host."""

import base64
import hashlib
from importlib.resources import files

from fastapi import APIRouter, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse

router = APIRouter(include_in_schema=False)


@router.get("/docs")
def show_reference() -> HTMLResponse:
    # Relative URLs also work behind a proxy that adds a prefix.
    page = get_swagger_ui_html(
        title="Sayso API",
        openapi_url="openapi.json",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="docs/favicon-32x32.png",
    )
    inline_script = bytes(page.body).partition(b"<script>")[2].partition(b"</script>")[0]
    digest = base64.b64encode(hashlib.sha256(inline_script).digest()).decode()
    page.headers["Content-Security-Policy"] = (
        f"default-src 'none'; script-src 'self' 'sha256-{digest}'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'"
    )
    return page


@router.get("/docs/swagger-ui-bundle.js")
@router.get("/docs/swagger-ui.css")
@router.get("/docs/favicon-32x32.png")
def send_asset(request: Request) -> FileResponse:
    return FileResponse(str(files("fastapi_swagger.resources") / request.scope["path"].rpartition("/")[2]))
