"""The API reference at /docs, in a real browser."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = Path("/usr/bin/chromium")
HOSTILE = '"><script>alert(1)</script><img src=x onerror=alert(1)>'


@pytest.fixture
def http(deployments):
    deployment = deployments("embedded")
    deployment.start()
    return deployment.http


@pytest.fixture
def page():
    if not CHROMIUM.exists():
        pytest.skip("Not installed: chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM).new_page()


def test_the_reference_needs_no_token_and_serves_only_its_own_assets(http):
    response = http.get("/docs")

    assert (response.status_code, response.headers["content-type"]) == (200, "text/html; charset=utf-8")
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert not [path for path in http.get("/openapi.json").json()["paths"] if path.startswith("/docs")]
    assert http.get("/docs/__init__.py").status_code == 404


def test_it_shows_every_route_and_field_and_loads_nothing_from_another_host(http, page):
    document, url = http.get("/openapi.json").json(), str(http.base_url.join("/docs"))
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto(url)

    routes = {f"{method.upper()} {path}" for path, methods in document["paths"].items() for method in methods}
    expect(page.locator(".opblock-summary")).to_have_count(len(routes))
    methods = page.locator(".opblock-summary-method").all_inner_texts()
    paths = page.locator(".opblock-summary-path").evaluate_all("all => all.map(path => path.dataset.path)")
    assert set(map(" ".join, zip(methods, paths, strict=True))) == routes

    page.locator(".opblock-post", has=page.locator('[data-path="/v1/runs"]')).locator("button").first.click()
    expect(page.locator(".parameter__name", has_text="idempotency-key")).to_be_visible()
    page.locator('.models [data-json-schema-level="0"]', has_text=re.compile("^StopReason")).get_by_text(
        "Expand all"
    ).click()
    expect(page.locator(".models")).to_contain_text("loop_detected")
    shapes = document["components"]["schemas"].values()
    fields = {name for shape in shapes for name in shape.get("properties", ())}
    assert fields <= set(page.locator(".models .json-schema-2020-12__title").all_text_contents())

    assert all(request.startswith(url.removesuffix("docs")) for request in requests)
    assert errors == []


def test_text_in_the_document_never_runs_as_script(http, page):
    operation = {"summary": HOSTILE, "operationId": HOSTILE, "description": HOSTILE, "responses": {}}
    info = {"title": HOSTILE, "version": "1", "description": HOSTILE}
    document = {"openapi": "3.1.0", "info": info, "paths": {f"/{HOSTILE}": {"post": operation}}}
    dialogs = []
    page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
    page.route("**/openapi.json", lambda route: route.fulfill(json=document))
    page.goto(str(http.base_url.join("/docs")))
    page.locator(".opblock-summary-control").click()

    expect(page.locator(".opblock-description-wrapper").first).to_be_attached()
    expect(page.locator(".info .title")).to_contain_text(HOSTILE)
    expect(page.locator("#swagger-ui script, #swagger-ui [onerror]")).to_have_count(0)
    assert dialogs == []
