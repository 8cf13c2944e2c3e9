"""Redis in cluster mode is refused at the start, or when it first answers."""

from contextlib import closing

import pytest
import redis

from sayso.errors import SetupError
from sayso.queue.broker import Broker
from tests.support.deployment import Deployment
from tests.support.servers import Redis, RedisCluster, free_port
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("postgres")  # it skips where the servers are not installed


def test_a_server_and_a_worker_say_why_and_what_to_use(tmp_path, postgres):
    with RedisCluster() as cluster, redis.Redis(port=cluster.port, host="127.0.0.1") as client:
        client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        deployment = Deployment(tmp_path, postgres, cluster)
        assert deployment.sayso("migrate").returncode == 0
        eventually(lambda: client.execute_command("CLUSTER INFO")["cluster_state"] == "ok", "the cluster")
        for command in deployment.commands.values():
            refusal = deployment.sayso(*command)
            assert refusal.returncode == 2
            assert "Redis in cluster mode" in refusal.stderr
            assert "Use a single Redis server" in refusal.stderr
            assert "Traceback" not in refusal.stderr


def test_workers_leave_when_the_redis_that_was_away_turns_out_to_be_a_cluster(tmp_path, postgres):
    with RedisCluster() as cluster:
        cluster.stop()
        with Deployment(tmp_path, postgres, cluster) as deployment:
            cluster.start()
            assert [deployment.process(name).wait(90) for name in ("steps", "tools")] == [2, 2]
            assert deployment.log.count("Use a single Redis server") == 2
            assert deployment.sql("SELECT worker FROM heartbeats") == []


@pytest.mark.parametrize("database", [0, 1])
def test_a_cluster_that_serves_no_slots_yet(database):
    with RedisCluster() as cluster, pytest.raises(SetupError, match="cluster mode"):
        Broker(f"redis://127.0.0.1:{cluster.port}/{database}")


def test_a_redis_that_is_away_or_forbids_the_question_is_not_taken_for_a_cluster():
    with closing(Broker(f"redis://127.0.0.1:{free_port()}/0")) as broker:
        assert broker.is_shared
    with Redis() as server, redis.Redis(port=server.port, host="127.0.0.1") as client:
        client.execute_command("ACL SETUSER", "my-cluster", "on", ">secret", "~*", "+@all", "-exists")
        with closing(Broker(f"redis://my-cluster:secret@127.0.0.1:{server.port}/0")) as broker:
            assert broker.is_shared
