import re
import subprocess
import sys

from sayso.keys import new_token

FORK = """
import os
from sayso.keys import new_token

new_token()
os.fork()
os.write(1, f"{new_token()} ".encode())
"""


def test_tokens_are_whole_and_never_repeat():
    tokens = {new_token() for _ in range(1000)}
    assert len(tokens) == 1000
    assert all(re.fullmatch("[0-9a-f]{32}", token) for token in tokens)


def test_a_forked_process_draws_its_own_tokens():
    printed = subprocess.run([sys.executable, "-c", FORK], capture_output=True, check=True).stdout
    assert len(set(printed.split())) == 2
