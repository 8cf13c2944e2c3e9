"""The API reference at /docs."""

from html.parser import HTMLParser
from typing import Annotated, Literal

from fastapi import FastAPI, Query
from pydantic import BaseModel, Field

from sayso_orchestrator.api.reference import render

HOSTILE = '"><script>alert(1)</script><img src=x onerror=alert(1)>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)

    def values(self, attribute):
        return {value for name, value in self.attributes if name == attribute}


def test_the_reference_shows_every_route_and_field_with_no_token_and_loads_nothing(deployments):
    deployment = deployments("embedded")
    deployment.start()
    response, document = deployment.http.get("/docs"), deployment.http.get("/openapi.json").json()
    page = Page(response.text)

    assert (response.status_code, response.headers["content-type"]) == (200, "text/html; charset=utf-8")
    assert "/docs" not in document["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in document["paths"].items() for method in methods}
    fields = {
        name for shape in document["components"]["schemas"].values() for name in shape.get("properties", ())
    }
    assert routes | fields | {"loop_detected", "idempotency-key"} <= set(page.texts)
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert "script" not in page.tags
    assert not page.values("src")
    assert page.values("href") - {f"#{anchor}" for anchor in page.values("id")} == {"openapi.json"}


def test_text_in_the_document_never_becomes_markup():
    class Shape(BaseModel):
        field: Literal[HOSTILE, "other"] = Field(alias=HOSTILE, description=f"`{HOSTILE}`")

    app = FastAPI(title=HOSTILE)

    @app.post(f"/{HOSTILE}", description=HOSTILE, operation_id=HOSTILE, response_description=HOSTILE)
    def route(shape: Shape, word: Annotated[str, Query(description=HOSTILE)] = HOSTILE): ...

    page = Page(render(app.openapi()))
    assert not page.tags & {"script", "img"}
    assert HOSTILE in page.texts
    assert HOSTILE in page.values("id")
