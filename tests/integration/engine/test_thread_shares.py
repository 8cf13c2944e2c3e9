import threading

from sayso.models import Task, WakeUp
from sayso.queue.fairness import ThreadShares


def test_a_tenant_past_its_share_leaves_the_thread_free_and_loses_no_work():
    done = []
    hanging, released = threading.Barrier(4), threading.Event()

    def hang(_wake_up):
        if _wake_up.tenant_id == "a" and not released.is_set():
            hanging.wait(30)
            released.wait(30)
        done.append(_wake_up.subject)

    shares = ThreadShares(threads=4, perform=hang)
    stuck = [threading.Thread(target=shares.run, args=(WakeUp("a", Task.STEP, str(n)),)) for n in range(3)]
    for thread in stuck:
        thread.start()
    hanging.wait(30)
    for _ in range(2):
        shares.run(WakeUp("a", Task.STEP, "in line"))
    shares.run(WakeUp("b", Task.STEP, "other tenant"))
    assert done == ["other tenant"]
    released.set()
    for thread in stuck:
        thread.join()
    assert sorted(done) == ["0", "1", "2", "in line", "other tenant"]
