"""Downloads a file that was shared in Slack. The bot's token goes only to Slack's own file hosts."""

import time

import httpx2
from slack_sdk import WebClient

from sayso.jsondata import JsonObject

_FILE_HOSTS = ("files.slack.com", "files-origin.slack.com", "files.slack-gov.com")
_FILE_PATH = "/files-pri/"
_MOST_REQUESTS = 3
_TIMEOUT = 10


class NotFetched(Exception):
    def __init__(self, why: str) -> None:
        self.why = why
        """A value for `Attachment.unread`."""


def is_slacks_file(url: httpx2.URL, api_url: str) -> bool:
    """Whether the address is a file on Slack's hosts, or on the API's own, which has the token anyway."""
    api, origin = httpx2.URL(api_url), (url.scheme, url.host, url.port)
    origins = [(api.scheme, api.host, api.port), *(("https", host, None) for host in _FILE_HOSTS)]
    is_file = url.path.startswith(_FILE_PATH) and ".." not in url.path.split("/")
    return origin in origins and is_file and not url.userinfo


def download(client: WebClient, file: JsonObject, most_bytes: int, deadline: float) -> bytes:
    """Return the bytes of a file that `files.info` described. `deadline` is by `time.monotonic`."""
    if file.get("is_external"):  # its address is whatever its sender gave
        raise NotFetched("elsewhere")
    if (file.get("size") or 0) > most_bytes:
        raise NotFetched("file_too_large")
    if not file.get("url_private"):  # deleted, or hidden by the workspace's plan
        raise NotFetched("no_access")
    if time.monotonic() > deadline:
        raise NotFetched("unavailable")
    return _get(client, file, most_bytes, deadline)


def _get(client: WebClient, file: JsonObject, most_bytes: int, deadline: float) -> bytes:
    headers = {"Authorization": f"Bearer {client.token}"}
    try:
        if not is_slacks_file(url := httpx2.URL(file["url_private"]), client.base_url):
            raise NotFetched("elsewhere")
        for _ in range(_MOST_REQUESTS):
            with httpx2.stream("GET", url, headers=headers, timeout=_TIMEOUT) as response:
                if response.next_request is None:
                    return _body(response, file, most_bytes, deadline)
            if not is_slacks_file(url := response.next_request.url, client.base_url):
                break  # such as Slack's sign-in page
    except httpx2.InvalidURL:
        raise NotFetched("elsewhere") from None
    except httpx2.HTTPError:
        raise NotFetched("unavailable") from None
    raise NotFetched("no_access")


def _body(response: httpx2.Response, file: JsonObject, most_bytes: int, deadline: float) -> bytes:
    if (status := response.status_code) != 200:
        raise NotFetched("unavailable" if status == 429 or status >= 500 else "no_access")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > most_bytes:
            raise NotFetched("file_too_large")
        if time.monotonic() > deadline:
            raise NotFetched("unavailable")
    # To a token without `files:read`, Slack answers 200 with its sign-in page.
    if response.headers.get("content-type", "").startswith("text/html") and len(body) != file.get("size"):
        raise NotFetched("no_access")
    return bytes(body)
