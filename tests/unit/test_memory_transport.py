import threading
from contextlib import closing
from queue import SimpleQueue

from kombu import Queue

from sayso.models import Task, WakeUp
from sayso.queue import memory_transport
from sayso.queue.broker import Broker


def test_a_waiting_consumer_is_woken_by_a_message_and_not_by_its_time_limit(monkeypatch):
    is_waiting, received = threading.Event(), SimpleQueue()

    class News(threading.Event):
        def wait(self, _seconds):
            is_waiting.set()
            return super().wait()

    monkeypatch.setattr(memory_transport, "_has_news", News())
    with closing(Broker(None)) as broker, broker.app.connection_for_read() as connection:
        queue = Queue(Task.STEP.queue.value, no_ack=True)
        with connection.Consumer(queue, callbacks=[lambda body, _: received.put(body[0])]) as consumer:
            consumer.purge()

            def consume():
                while received.empty():
                    connection.drain_events()

            (thread := threading.Thread(target=consume, daemon=True)).start()
            assert is_waiting.wait(30)
            broker.publish([WakeUp("site", Task.STEP, "run_1", run_id="run_1")])
            thread.join(30)
    assert received.get_nowait() == ["site", "run_1", "run_1"]
