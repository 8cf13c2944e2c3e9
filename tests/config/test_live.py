import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from sayso.config.live import LiveConfig
from sayso.config.problems import ConfigError


def site(name):
    return f"version: 1\ntenants: {{{name}: {{}}}}"


def test_a_process_does_not_start_on_a_bad_file(write):
    with pytest.raises(ConfigError):
        LiveConfig(write("version: 1"))


def test_an_unchanged_file_is_not_read_again_even_from_another_folder(write, monkeypatch):
    monkeypatch.chdir(write(site("a")).parent)
    live = LiveConfig(Path("sayso.yaml"))
    first = live.current()
    monkeypatch.chdir("/")
    assert live.current() is first
    assert live.path.is_file()


def test_a_replacement_of_the_same_size_and_time_is_noticed(write):
    path = write(site("a"))
    live = LiveConfig(path)
    other = path.with_suffix(".new")
    other.write_text(site("b"))
    os.utime(other, ns=(0, path.stat().st_mtime_ns))
    other.replace(path)
    assert list(live.current().tenants) == ["b"]


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("version: [")])
def test_a_bad_file_never_replaces_a_good_one_and_is_logged_once(write, damage):
    live = LiveConfig(write(site("a")))
    good = live.current()
    damage(live.path)
    with capture_logs() as logs:
        assert all(live.current() is good for _ in range(3))
    assert [entry["event"] for entry in logs] == ["configuration_refused"]
    write(site("repaired"))
    assert list(live.current().tenants) == ["repaired"]


def test_threads_share_one_reload_and_none_sees_the_old_file(write):
    live = LiveConfig(write(site("a")))
    write(site("changed"))
    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(lambda _: live.current(), range(32)))
    assert all(config is seen[0] for config in seen)
    assert list(seen[0].tenants) == ["changed"]
