import time


def eventually(probe, what="the condition", timeout=40):
    """Return the probe's first truthy value. The time-out only bounds a failure, so it is generous."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.02)
    return value
