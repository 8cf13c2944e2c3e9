"""docs/tutorial.md, with its own code, configuration and commands."""

import re
import shlex
from pathlib import Path

from tests.acceptance.terminal import Terminal
from tests.support.deployment import clean_environment, run_sayso

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_tutorial_ends_in_one_approved_purchase(tmp_path):
    lines = "".join(blocks("sh")).splitlines()
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("sayso ")]
    init, why_open, check, too_many, buy, list_approvals, approve, _serve, console = commands
    (tool, workflow), (config,) = blocks("python"), blocks("yaml")

    def output_of(command):
        done = run_sayso(*command, env=clean_environment(), cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    output_of(init)
    assert f"The answer is `{output_of(why_open).strip()}`" in PAGE
    (tmp_path / "purchasing.py").write_text(tool)
    with (tmp_path / "flows.py").open("a") as flows:
        flows.write(workflow)
    (tmp_path / "sayso.yaml").write_text(config)
    output_of(check)
    assert output_of(too_many).startswith("Nothing was bought.")

    with Terminal(*buy, env=clean_environment(), cwd=tmp_path) as asker:
        approval = re.search(r"apr_\w+", asker.until("--person NAME"))[0]
        assert approval in output_of(list_approvals)
        assert not (tmp_path / "purchases.csv").exists()
        words = [approval if word == "ID" else word for word in approve]
        with Terminal(*words, env=clean_environment(), cwd=tmp_path) as buyer:
            buyer.until("Approve?")
            buyer.type("y\n")
            assert buyer.exit_status() == 0
        asker.until("Ordered 2 of P-17.")
        assert asker.exit_status() == 0
    assert re.fullmatch(r"me,P-17,2,\S+\s*", (tmp_path / "purchases.csv").read_text())
    assert "/console" in output_of(console)
