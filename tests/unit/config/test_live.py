import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from sayso.config import live as live_module
from sayso.config.live import LiveConfig
from sayso.config.problems import ConfigError


def site(name):
    return f"version: 1\ntenants: {{{name}: {{}}}}"


@pytest.fixture
def wait(monkeypatch):
    """Moves the process's clock forward."""
    real, waited = time.monotonic, []
    monkeypatch.setattr(
        live_module, "time", SimpleNamespace(time=time.time, monotonic=lambda: real() + sum(waited))
    )
    return waited.append


def rename_into_place(path, text):
    (draft := path.with_suffix(".new")).write_text(text)
    draft.replace(path)


def state(live):
    """The tenant in force, and whether a write may begin."""
    config = live.current()
    return *config.tenants, not live.write_delay(config)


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
def test_a_bad_file_never_replaces_a_good_one_and_is_logged_once(write, wait, damage):
    live = LiveConfig(write(site("a")))
    good = live.current()
    damage(live.path)
    with capture_logs() as logs:
        assert state(live) == ("a", False)
        wait(5)
        assert state(live) == ("a", True)
        assert all(live.current() is good for _ in range(3))
    assert [entry["event"] for entry in logs] == ["configuration_refused"]
    write(site("repaired"))
    assert state(live) == ("a", False)
    wait(5)
    assert list(live.current().tenants) == ["repaired"]


def test_threads_share_one_reload_and_none_sees_the_old_file(write):
    live = LiveConfig(write(site("a")))
    rename_into_place(live.path, site("changed"))
    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(lambda _: live.current(), range(32)))
    assert all(config is seen[0] for config in seen)
    assert list(seen[0].tenants) == ["changed"]


@pytest.mark.parametrize(
    "first",
    [
        lambda _path: None,
        Path.unlink,
        lambda path: path.rename(path.with_suffix(".bak")),
        lambda path: rename_into_place(path, site("unseen")),
    ],
    ids=["in place", "deleted first", "moved aside first", "just after a rename"],
)
def test_a_file_that_an_editor_writes_is_loaded_once_it_has_been_still(write, wait, first):
    os.utime(path := write(site("a")), (0, 0))
    live = LiveConfig(path)
    assert state(live) == ("a", True)
    first(path)
    for name in ("half", "whole"):
        write(site(name))
        assert state(live) == ("a", False)
        wait(4)
        assert state(live) == ("a", False)
    wait(1)
    assert state(live) == ("whole", True)


def test_a_write_that_was_judged_by_an_earlier_file_is_judged_again(write):
    os.utime(path := write(site("a")), (0, 0))
    live = LiveConfig(path)
    earlier = live.current()
    rename_into_place(path, site("b"))
    assert live.write_delay(earlier)
    assert state(live) == ("b", True)


def test_links_that_are_swapped_as_kubernetes_does_load_at_once(tmp_path):
    def swap(name):
        (tmp_path / name).mkdir()
        (tmp_path / name / "sayso.yaml").write_text(site(name))
        (tmp_path / "..data_tmp").symlink_to(name)
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")

    swap("a")
    (path := tmp_path / "sayso.yaml").symlink_to("..data/sayso.yaml")
    live = LiveConfig(path)
    assert state(live) == ("a", True)
    swap("b")
    assert state(live) == ("b", True)
    path.write_text(site("through the link"))
    assert state(live) == ("b", False)


def test_a_process_that_started_on_half_of_a_bad_file_begins_no_write(write, wait):
    live = LiveConfig(write(site("a")))
    assert state(live) == ("a", False)
    write(site("a") + "\nrules: [")
    assert state(live) == ("a", False)
    wait(5)
    assert state(live) == ("a", False)
    rename_into_place(live.path, site("mended"))
    assert state(live) == ("mended", True)
