"""`sayso connect`: shows the hooks that put a client's tool calls before Sayso, and then writes them."""

import difflib
import hashlib
import json
import os
import shlex
import shutil
import sysconfig
from pathlib import Path
from typing import Annotated

import typer

from sayso.errors import BadInput, SetupError
from sayso.jsondata import JsonObject
from sayso_orchestrator.cli import client_settings
from sayso_orchestrator.cli.client_settings import SettingsFile
from sayso_orchestrator.cli.hook import (
    TOKEN_VARIABLE,
    URL_VARIABLE,
    HookClient,
    HookServer,
    NoAnswer,
    checked_url,
)
from sayso_orchestrator.cli.terminal import is_interactive, notify, show

_CHECK_SECONDS = 15
_NEXT_STEP = {
    HookClient.CLAUDE_CODE: "Start Claude Code again.",
    HookClient.CODEX: "Start Codex again, and trust the new hooks under /hooks. Until then it skips them.",
    HookClient.CURSOR: "Start Cursor again.",
}


def connect_client(
    client: Annotated[HookClient, typer.Argument(help="The program whose tool calls Sayso checks.")],
    url: Annotated[str, typer.Option(envvar=URL_VARIABLE, help="The address of `sayso serve`.")] = "",
    settings: Annotated[
        Path | None, typer.Option(help="The file to change. By default, your own settings for all projects.")
    ] = None,
    matcher: Annotated[
        str | None, typer.Option(help="The tools to check, such as 'Bash|Write'. By default, all.")
    ] = None,
    http: Annotated[
        bool, typer.Option("--http", help=f"Have Claude Code call Sayso itself, with ${TOKEN_VARIABLE}.")
    ] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove Sayso's hooks.")] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Write without asking. Needed when there is no terminal.")
    ] = False,
) -> int:
    if http and client is not HookClient.CLAUDE_CODE:
        raise BadInput("Only Claude Code has HTTP hooks. Leave out --http.")
    try:
        file = SettingsFile.read((settings or client_settings.users_own_file(client)).expanduser())
        if remove:
            return _disconnect(file, yes)
        return _connect(client, file, checked_url(url), matcher, http, yes)
    except NoAnswer as error:
        raise SetupError(str(error)) from None
    except OSError as error:
        raise SetupError(f"{error.filename} cannot be used: {error.strerror}.") from None


def _connect(
    client: HookClient, file: SettingsFile, url: str, matcher: str | None, http: bool, yes: bool
) -> int:
    token_file = _token_file(file)
    if http:
        handler = client_settings.http_handler(url)
    else:
        command = [_program(), "hook", client, "--url", url, "--token-file", str(token_file)]
        handler = client_settings.command_handler(shlex.join(command))
    values = file.with_our_hooks(client, handler, matcher)
    token = _working_token(url)
    _show_change(file, values)
    if not http:
        show(f"The token goes in {token_file}, which only you can read.")
    if not _is_agreed(yes):
        return 1
    if not http:
        client_settings.replace_file(token_file, token, private=True)
    file.write(values)
    if http:
        token_file.unlink(missing_ok=True)
        notify(f"Claude Code needs {TOKEN_VARIABLE} in its environment, and version 2.1.295 or later.")
    notify(f"Wrote {file.path}. {_NEXT_STEP[client]}")
    return 0


def _disconnect(file: SettingsFile, yes: bool) -> int:
    values = file.without_our_hooks()
    if values == file.values:
        show(f"{file.path} has no hooks of Sayso's.")
        return 0
    _show_change(file, values)
    if not _is_agreed(yes):
        return 1
    file.write(values)
    _token_file(file).unlink(missing_ok=True)
    notify(f"Wrote {file.path}. The token works until `sayso token revoke` ends it.")
    return 0


def _token_file(file: SettingsFile) -> Path:
    """Name a file outside the project and the configuration folders, as people commit both."""
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "sayso")
    return folder.absolute() / f"{hashlib.sha256(bytes(file.path.resolve())).hexdigest()[:12]}.token"


def _program() -> str:
    """Find this command by its whole path, as a client that the desktop starts has another PATH."""
    program = shutil.which("sayso", path=sysconfig.get_path("scripts")) or shutil.which("sayso")
    if program is None:
        raise SetupError("The `sayso` command is not on the PATH, so a client could not run it.")
    return str(Path(program).absolute())


def _working_token(url: str) -> str:
    """Get the token and try it, since hooks that cannot reach Sayso would block every tool."""
    token = os.environ.get(TOKEN_VARIABLE, "")
    if not token and is_interactive():
        token = typer.prompt("The agent's token", hide_input=True)
    if not (token := token.strip()):
        raise BadInput(f"Set {TOKEN_VARIABLE} to a token from `sayso token create --agent`.")
    # Sayso denies an event that says nothing, and stores nothing for it.
    if HookServer(url, token).send(b"{}", _CHECK_SECONDS).get("permissionDecision") != "deny":
        raise SetupError(f"{url} does not answer as Sayso does.")
    return token


def _show_change(file: SettingsFile, values: JsonObject) -> None:
    """Show how the hooks change. The rest of the file stays off the screen, as it may hold keys."""
    before, after = (
        json.dumps({"hooks": each.get("hooks", {})}, indent=2, ensure_ascii=False).split("\n")
        for each in (file.values, values)
    )
    change = difflib.unified_diff(before, after, str(file.path), str(file.path), lineterm="")
    show("\n".join(change) or f"{file.path} has these hooks already.")


def _is_agreed(yes: bool) -> bool:
    if yes or (is_interactive() and typer.confirm("Write this?")):
        return True
    notify("Nothing was written." if is_interactive() else "Nothing was written. Add --yes to write it.")
    return False
