import threading
from queue import SimpleQueue

from sayso.models import Task, WakeUp
from sayso.queue.fairness import ThreadShares
from tests.support.waiting import eventually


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


def test_handed_over_work_reuses_a_resting_thread_and_never_waits_behind_a_busy_one():
    shares, threads, released = (
        ThreadShares(threads=4, perform=lambda _: None),
        SimpleQueue(),
        threading.Event(),
    )

    def thread_of(work=lambda: None):
        shares.start("a", lambda: (threads.put(threading.current_thread()), work()))
        return threads.get(timeout=30)

    hanging, seen = thread_of(lambda: released.wait(30)), []

    def is_reused():
        seen.append(thread_of())
        return seen.count(seen[-1]) > 1

    eventually(is_reused, "a thread to be used again")
    assert hanging not in seen
    shares.close()
    released.set()
    for thread in (hanging, *seen):
        thread.join(30)
        assert not thread.is_alive()
