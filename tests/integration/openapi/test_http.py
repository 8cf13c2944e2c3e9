"""Where a request may go, and what each answer or fault is taken to mean."""

import gzip
import socket
import threading
import time
from queue import SimpleQueue

import pytest

from sayso_workers.sources.base import Failed, SourceUnavailable, Succeeded, Uncertain
from tests.integration.openapi.servers import Scripted, reply
from tests.integration.openapi.support import spec_of
from tests.integration.sources.support import call, until

SPEC = spec_of({"/orders/{id}": {"get": {"operationId": "read"}, "post": {"operationId": "write"}}})


@pytest.fixture
def source(connect, api):
    return connect(SPEC, f"{api.url}/v1", limits={"result_bytes": 10_000})


def read(source, **options):
    return call(source, "read", id="1", **options)


def write(source, name="write", **options):
    return call(source, name, id="1", is_write=True, **options)


def hang_up(handler):
    pass


def test_a_path_argument_stays_one_segment(source, api):
    dots = ["", ".", "..", ".. ", "..;", "%2e%2e", "%252E%252e", None, []]
    for value in [*dots, "/", "a/b", "a%2Fb", "..\\a", f"//{api.url[7:]}", "a\n", "a" * 2000]:
        outcome = call(source, "read", id=value)
        assert isinstance(outcome, Failed), value
        assert "id goes in the URL's path" in outcome.message
    assert api.requests == []
    for value in ("?", "#", "a?b=c#d", "50%", "@x:1", "v1.2"):
        call(source, "read", id=value)
    sent = [request.line.removeprefix("GET /v1/orders/") for request in api.requests]
    assert sent == ["%3F", "%23", "a%3Fb%3Dc%23d", "50%25", "%40x%3A1", "v1.2"]


def test_a_read_is_redirected_only_below_the_base_url(source, api):
    api.script(reply(302, location="../moved?x=1"), reply(body=b"[1]"))
    assert read(source) == Succeeded([1])
    assert api.requests[-1].line == "GET /v1/moved?x=1"
    with Scripted() as other:
        elsewhere = [
            f"{other.url}/v1/a",
            f"//{other.url[7:]}/v1/a",
            api.url.replace("//", "//u:p@") + "/v1/a",
        ]
        for location in [*elsewhere, "/admin", "/v1x", "/v1/../a", "/v1/%2e%2e/a", "http://["]:
            api.requests.clear()
            api.script(reply(307, location=location))
            assert "307" in read(source).message
            assert (len(api.requests), other.requests) == (1, [])
    api.script(reply(302, location="/v1/again"))
    assert "302" in read(source).message


@pytest.mark.parametrize(("name", "status"), [("write", 303), ("write", 307), ("read", 302)])
def test_a_redirect_never_repeats_a_write_even_one_sent_by_get(source, api, name, status):
    api.script(reply(status, location="/v1/orders/2"))
    assert isinstance(write(source, name), Uncertain)
    assert len(api.requests) == 1


def test_only_a_request_that_reached_no_handler_changed_nothing(source, api):
    meanings = {
        (Failed, False, False): (407, 414, 431),
        (Failed, True, False): (421, 425),
        (Failed, False, True): (400, 401, 403, 404, 405, 406, 409, 412, 413, 415, 422),
        (Failed, True, True): (423, 429),
        (Uncertain, None, None): (408, 424, 499, 500, 502, 503, 504),
    }
    for meaning, statuses in meanings.items():
        for status in statuses:
            api.requests.clear()
            api.script(reply(status, b"Because \xff" + b"x" * 50_000))
            outcome = write(source)
            marks = (getattr(outcome, mark, None) for mark in ("transient", "possibly_done"))
            assert (type(outcome), *marks) == meaning, status
            assert "Because" in outcome.message
            assert (len(outcome.message) < 5000, len(api.requests)) == (True, 1)


def test_the_key_goes_with_writes_only_and_a_conflict_over_it_is_uncertain(connect, api):
    source = connect(SPEC, api.url, idempotency_header="X-Request-Key")
    read(source), write(source)
    assert [request.headers["x-request-key"] for request in api.requests] == [None, "key-1"]
    for answer in (
        reply(409, b"Idempotency key in use"),
        reply(409, b"Seen key-1"),
        reply(409, retry_after=1),
        reply(409, b"Not gzip", content_encoding="gzip"),
    ):
        api.script(answer)
        assert isinstance(write(source), Uncertain)


def test_a_read_by_post_never_uses_the_key_of_the_write_that_it_goes_with(source, api):
    call(source, "write", id="1"), call(source, "write", id="1"), write(source), write(source, "read")
    first, second, *writes = [request.headers["idempotency-key"] for request in api.requests]
    assert len({first, second, "key-1", None}) == 4
    assert writes == ["key-1", "key-1"]


def test_a_connection_is_reused_and_no_cookie_or_proxy_is(source, api, monkeypatch):
    with Scripted() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        api.script(reply(set_cookie="session=ana"))
        read(source), read(source)
    first, second = api.requests
    assert (second.port, second.headers["cookie"], proxy.requests) == (first.port, None, [])


def test_a_refused_connection_changed_nothing(connect):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        outcome = write(connect(SPEC, f"http://127.0.0.1:{deaf.getsockname()[1]}"))
    assert outcome == Failed("Nothing was sent to the API: no connection could be made.", transient=True)


def test_a_handshake_that_outlasts_the_time_out_changed_nothing(connect):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        source = connect(SPEC, f"https://127.0.0.1:{silent.getsockname()[1]}")
        late = SimpleQueue()
        outcome = write(source, timeout=1, late=late.put)
        outcome = late.get(timeout=30) if isinstance(outcome, Uncertain) else outcome  # on a busy machine
    assert outcome == Failed("Nothing was sent to the API: it took no connection in time.", transient=True)


def test_a_write_lost_on_a_kept_connection_is_uncertain_and_not_sent_again(source, api):
    api.script(reply(), hang_up, reply())
    read(source)
    assert write(source) == Uncertain("The connection to the API was lost after the request was sent.")
    assert len(api.requests) == 2


def test_a_kept_connection_that_the_server_has_closed_is_not_used(source, api):
    closed = threading.Event()

    def answer_and_close(handler):
        handler.wfile.write(reply())
        handler.connection.shutdown(socket.SHUT_RDWR)
        closed.set()

    api.script(answer_and_close, reply())
    read(source)
    assert closed.wait(30)
    assert write(source) == Succeeded({})


def test_a_slow_write_reports_its_late_outcome_even_once_its_source_is_closed(source, api):
    release, late = threading.Event(), SimpleQueue()
    api.script(reply(), lambda handler: release.wait(30) and handler.wfile.write(reply(201, b'{"id": 9}')))
    read(source)
    outcome = write(source, timeout=0.5, late=late.put)
    assert (type(outcome), outcome.ended) == (Uncertain, False)
    source.close()
    release.set()
    assert late.get(timeout=30) == Succeeded({"id": 9})
    assert len(api.requests) == 2


def test_closing_ends_a_call_that_is_waited_for(source, api):
    release = threading.Event()
    api.script(lambda _: release.wait(30))
    threading.Thread(target=lambda: (until(lambda: api.requests), source.close())).start()
    assert write(source) == Uncertain("The API did not answer in time.", ended=False)
    release.set()


def test_the_time_limit_covers_an_answer_that_drips(source, api):
    def drip(handler):
        handler.wfile.write(reply(body=b"", content_length=9000))
        for _ in range(9000):
            handler.wfile.write(b" ")
            time.sleep(0.05)

    api.script(drip)
    assert isinstance(read(source, timeout=0.5), Uncertain)


def test_a_write_whose_answer_is_cut_off_still_happened(source, api):
    api.script(lambda handler: handler.wfile.write(reply(201, b'{"id"', content_length=99)))
    assert "cut off" in write(source).unusable
    assert isinstance(read(source), Uncertain)


def test_any_answer_gives_a_bounded_result_or_a_distinct_reason(source, api):
    def flood(handler):
        handler.wfile.write(reply(body=b"", content_length=10**15))
        while True:
            handler.wfile.write(b"x" * 65536)

    bomb = gzip.compress(bytes(1 << 24)) * 64
    for answer, reason in [
        (flood, "larger than 10000 bytes"),
        (reply(body=bomb, content_encoding="gzip"), "larger than 10000 bytes"),
        (reply(body=gzip.compress(bomb), content_encoding="gzip, gzip"), "cannot be decompressed"),
        (reply(body=b"[" * 5000), "nested more than"),
        (reply(body=b'{"a": '), "not the JSON that it claims"),
        (reply(body=b"%PDF\xff\xfe", content_type="application/pdf"), "(application/pdf) is not UTF-8"),
    ]:
        api.script(answer)
        assert reason in read(source).unusable
    for answer, result in [
        (reply(body=gzip.compress(b"[1]"), content_encoding="gzip"), [1]),
        (reply(body=b"a\xe7\xe3o", content_type="text/plain; charset=latin-1"), "ação"),
        (reply(body=b"a,b\0", content_type="text/csv; charset=zlib"), "a,b\ufffd"),
        (reply(body=b'\xef\xbb\xbf{"a": NaN}', content_type="text/html"), {"a": "nan"}),
    ]:
        api.script(answer)
        assert read(source) == Succeeded(result)


def test_a_sign_in_page_is_not_taken_for_success(source, api):
    api.script(reply(body=b"<!DOCTYPE html><title>Sign in</title>", content_type="text/html"))
    assert isinstance(write(source), Uncertain)


def test_headers_are_read_at_use_and_a_bad_one_is_never_quoted(connect, api, monkeypatch):
    source = connect(SPEC, api.url, headers={"Authorization": "Bearer ${API_TOKEN}"})
    with pytest.raises(SourceUnavailable, match="API_TOKEN is not set"):
        source.describe(["read"])
    for bad in ("hunter2\nX: 1", "hunter2é"):
        monkeypatch.setenv("API_TOKEN", bad)
        assert read(source) == Failed("The header Authorization must be one line of ASCII.", transient=True)
    monkeypatch.setenv("API_TOKEN", "good-token\n")
    read(source)
    assert [request.headers["authorization"] for request in api.requests] == ["Bearer good-token"]


def test_a_bad_base_url_is_never_quoted(connect, api, monkeypatch):
    for bad in (api.url.replace("//", "//ana:hunter2@"), f"{api.url}/?key=hunter2", "hunter2"):
        monkeypatch.setenv("API_URL", bad)
        assert read(connect(SPEC, "${API_URL}")).message.startswith("`base_url` must be an http")
