"""Files in the Slack stand-in, and what its file host answers."""

from dataclasses import dataclass, field

PATH = "/files-pri/"
SIGN_IN_PAGE = b"<!DOCTYPE html><title>Sign in | Slack</title>"


@dataclass(eq=False)
class File:
    id: str
    name: str
    data: bytes
    user: str
    url: str
    fields: dict = field(default_factory=dict)  # these replace Slack's own in its description
    redirect: str | None = None
    needs_sign_in: bool = False

    def described(self):
        about = {"id": self.id, "name": self.name, "user": self.user, "size": len(self.data)}
        return about | {"mode": "hosted", "is_external": False, "url_private": self.url} | self.fields

    def in_slack_connect(self):
        """All that an event says of it, in a channel shared with another company."""
        return {"id": self.id, "mode": "file_access", "file_access": "check_file_info"}


def download(workspace, path, token):
    """Return the status, headers and body. Without the token or its scope, Slack sends a page, and 200."""
    file = workspace.files.get(path.removeprefix(PATH).partition("/")[0])
    if file is None:
        return 404, {}, b""
    workspace.downloads.append(file.name)
    if file.needs_sign_in or token != workspace.bot_token or "files:read" not in workspace.scopes:
        return 200, {"Content-Type": "text/html; charset=utf-8"}, SIGN_IN_PAGE
    if file.redirect:
        return 302, {"Location": file.redirect}, b""
    return 200, {"Content-Type": "application/octet-stream"}, file.data
