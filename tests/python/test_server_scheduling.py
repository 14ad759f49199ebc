"""Who runs when. An endless request holds the one thread, so that no test depends on timing."""

import contextlib
import os
import signal

import numpy as np
import pytest
import server_models as models
import tritonclient.grpc as triton
from server_calls import (
    FOREVER,
    HEALTH,
    Client,
    Code,
    arrays,
    fails,
    request,
    tensor,
    triton_input,
)
from serving import running_server, wait_until

X = np.ones((1, 4), np.float32)
ONE = np.int64(1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("models")
    models.scale(made / "double.onnx")
    models.spin(made / "spin.onnx")
    models.fill(made / "fill.onnx")
    return made


@pytest.fixture(scope="module")
def server(folder, tmp_path_factory):
    more = tmp_path_factory.mktemp("more")
    models.lookup(more / "rows.onnx")
    models.lookup(more / "columns.onnx", axis=0)
    with running_server(folder, more, "--threads", 1) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as made:
        yield made


def wait_for_depth(server, model, depth):
    wait_until(lambda: server.metric("tenon_queue_depth", model=model) == depth, f"{depth} waiting")


@contextlib.contextmanager
def holding(server, client, blocker=None):
    """Keeps a request running, so that others for its model wait, until the block ends."""
    blocker = blocker or request("spin", FOREVER)
    with client.stream() as stream:
        stream.send(blocker)
        stream.sync()
        wait_for_depth(server, blocker.model, 0)
        yield stream


def test_a_busy_model_starves_neither_another_nor_health(server, client):
    with holding(server, client) as stream:
        stream.send(*[request("spin", FOREVER)] * 20)
        wait_for_depth(server, "spin", 20)
        for _ in range(20):
            np.testing.assert_array_equal(client.infer("double", X)["y"], 2 * X)
        assert client.is_healthy()
    # Only if the cancelled run stopped, and those that waited were dropped, can this one run.
    assert client.infer("spin", ONE)["y"] == 1
    assert server.metric("tenon_requests_total", model="spin", status="CANCELLED") >= 21


def test_packets_interrupt_runs_unless_requests_are_queued(server, client):
    def is_patient():
        threads = os.listdir(f"/proc/{server.process.pid}/task")
        with contextlib.suppress(ProcessLookupError):
            return any(os.sched_getscheduler(int(each)) == os.SCHED_BATCH for each in threads)

    with holding(server, client) as stream:
        stream.send(request("spin", FOREVER))
        wait_until(is_patient, "a poller that waits")
    wait_until(lambda: client.is_healthy() and is_patient() is False, "none that waits")


def test_timeouts_fire_while_every_thread_is_busy(server, client):
    with holding(server, client), triton.InferenceServerClient(server.address) as stock:
        with fails(Code.DEADLINE_EXCEEDED, "timeout expired"):
            client.infer("spin", ONE, timeout_microseconds=1000)
        with fails(Code.DEADLINE_EXCEEDED, "timeout expired"):
            stock.infer("spin", [triton_input("x", np.array(1))], timeout=1000)
        with fails(Code.DEADLINE_EXCEEDED):
            list(client.start(request("spin", ONE), timeout=0.05))
        wait_for_depth(server, "spin", 0)


def test_a_deadline_or_timeout_stops_a_run(client):
    with fails(Code.DEADLINE_EXCEEDED):
        list(client.start(request("spin", FOREVER), timeout=0.05))
    with fails(Code.DEADLINE_EXCEEDED):
        client.infer("spin", FOREVER, timeout_microseconds=20_000)
    assert client.infer("spin", ONE, timeout_microseconds=2**64 - 1)["y"] == 1


def test_a_model_that_has_been_quick_cannot_hold_up_the_connection(client):
    for _ in range(20):
        client.infer("spin", ONE)
    with client.stream() as stream:
        stream.send(request("spin", FOREVER))
        stream.sync()


def test_priority_goes_before_arrival(server, client):
    with client.stream() as stream:
        with holding(server, client):
            for name, priority in [("none", 0), ("low", 5), ("high", 1), ("low too", 5)]:
                stream.send(request("spin", ONE, id=name, priority=priority))
            stream.sync()
        assert [stream.receive().id for _ in range(4)] == ["high", "low", "low too", "none"]


def lookup_request(model, x, index, **fields):
    indices = np.full((len(x), 1), index, np.int64)
    return request(model, inputs=[tensor("x", x), tensor("index", indices)], **fields)


@pytest.mark.parametrize(("model", "axis"), [("rows", 1), ("columns", 0)])
def test_waiting_requests_merge_only_where_each_gets_its_own_answer(server, client, model, axis):
    rng = np.random.default_rng(0)
    xs = [rng.random((1 + i % 3, 5 + i % 2), np.float32) for i in range(48)]
    wanted = [["y"], ["z"], ["z", "y"], ["y"], ["z"]]
    bad = {11, 36}
    with client.stream() as stream:
        with holding(server, client, lookup_request(model, np.zeros((64, 1 << 16), np.float32), 0)):
            for i, x in enumerate(xs):
                index = 99 if i in bad else i % 8
                stream.send(lookup_request(model, x, index, id=str(i), outputs=wanted[i % 5]))
            stream.sync()
        replies = {int(reply.id): reply for reply in (stream.receive() for _ in xs)}
    assert {i for i, reply in replies.items() if reply.error.code} == bad
    for i in set(replies) - bad:
        expected = {
            "y": np.exp(xs[i]) / np.exp(xs[i]).sum(axis, keepdims=True),
            "z": np.full((len(xs[i]), 1), 10 * (i % 8)),
        }
        outputs = arrays([replies[i]])
        assert list(outputs) == wanted[i % 5]
        for name, output in outputs.items():
            assert output.shape == expected[name].shape
            np.testing.assert_allclose(output, expected[name], rtol=1e-5)
    merged = max(reply.timing.batch_size for reply in replies.values()) > 1
    assert merged == (axis == 1)


@pytest.mark.parametrize(
    ("limit", "room"), [("--max-queue-requests=3", 3), ("--max-queue-bytes=16", 2)]
)
def test_a_full_queue_refuses_at_once(folder, limit, room):
    with (
        running_server(folder, "--threads=1", limit) as server,
        Client(server.address) as client,
        holding(server, client) as stream,
    ):
        stream.send(*[request("spin", ONE)] * room)
        stream.sync()
        with fails(Code.UNAVAILABLE, "queue is full"):
            client.infer("spin", ONE)
        assert "y" in client.infer("double", X)


@pytest.mark.parametrize("cap", ["--max-stream-requests=3", "--max-stream-bytes=2500"])
def test_a_stream_at_its_cap_is_not_read(folder, cap):
    with (
        running_server(folder, "--threads=1", cap) as server,
        Client(server.address) as client,
        client.stream() as stream,
    ):
        with holding(server, client):
            stream.send(*[request("spin", ONE, id="i" * 1000)] * 10)
            wait_for_depth(server, "spin", 3)
            for _ in range(20):
                client.infer("double", X)
            assert server.metric("tenon_queue_depth", model="spin") == 3
        assert all(arrays([stream.receive()])["y"] == 1 for _ in range(10))


def test_many_threads_all_get_work_and_share_one_queue_limit(folder):
    threads, room = 20, 50
    with (
        running_server(folder, f"--threads={threads}", f"--max-queue-requests={room}") as server,
        Client(server.address) as client,
    ):
        with client.stream() as stream:
            stream.send(*[request("spin", FOREVER)] * room)
            stream.sync()
            wait_for_depth(server, "spin", room - threads)
            stream.send(*[request("spin", FOREVER)] * threads)
            stream.sync()
            with fails(Code.UNAVAILABLE, f"holds {room} requests"):
                client.infer("spin", ONE)
            assert "y" in client.infer("double", X)
        wait_for_depth(server, "spin", 0)
        with client.stream() as stream:
            stream.send(*[request("spin", np.int64(i), id=str(i)) for i in range(room)])
            for reply in (stream.receive() for _ in range(room)):
                assert arrays([reply])["y"] == int(reply.id)


def test_a_client_that_does_not_read_stops_being_read(folder):
    flags = ["--max-stream-bytes=4MiB", "--max-stream-requests=4"]
    with running_server(folder, *flags) as server, Client(server.address) as client:
        idle = server.metric("tenon_memory_used_bytes")
        with client.stream() as stream:
            stream.send(*[request("fill", np.array([1 << 20, 1]))] * 200)
            wait_until(lambda: server.metric("tenon_requests_total", model="fill") >= 2)
            for _ in range(50):
                client.infer("double", X)
            assert server.metric("tenon_requests_total", model="fill") < 50
        wait_until(lambda: server.metric("tenon_memory_used_bytes") < idle + (12 << 20))


def test_an_old_stream_is_ended_after_its_answers(folder):
    with (
        running_server(folder, "--max-connection-age-secs=1") as server,
        Client(server.address) as client,
        client.stream() as stream,
    ):
        with fails(Code.UNAVAILABLE, "maximum age"):
            stream.receive()
        assert "y" in client.infer("double", X)


def test_sigterm_finishes_accepted_work_and_closes_idle_streams(folder):
    with (
        running_server(folder, "--threads=1", "--exit-timeout-secs=1000") as server,
        Client(server.address) as client,
        client.stream() as idle,
        client.stream() as busy,
    ):
        idle.sync()
        watch = client.call(HEALTH + "Watch")
        assert next(watch).status == 1
        with holding(server, client):
            accepted = client.start(request("spin", ONE))
            busy.send(request("spin", np.int64(2)))
            wait_for_depth(server, "spin", 2)
            server.process.send_signal(signal.SIGTERM)
            assert next(watch).status == 2
            with fails(Code.UNAVAILABLE, "stopping"):
                idle.receive()
            assert not client.is_healthy() and client.is_healthy("liveness")
            with fails(Code.UNAVAILABLE, "stopping"):
                client.infer("double", X)
        assert arrays(accepted)["y"] == 1
        assert arrays([busy.receive()])["y"] == 2
        with fails(Code.UNAVAILABLE, "stopping"):
            busy.receive()
        assert server.wait() == 0


def test_the_grace_time_ends_endless_work(folder):
    with (
        running_server(folder, "--exit-timeout-secs=0.05") as server,
        Client(server.address) as client,
        holding(server, client),
    ):
        server.process.terminate()
        assert server.wait() == 0
    assert "cancelling" in server.log


def test_serves_but_is_not_ready_during_the_drain_delay(folder):
    with (
        running_server(folder, "--drain-delay-secs=1000") as server,
        Client(server.address) as client,
    ):
        server.process.terminate()
        wait_until(lambda: not client.is_healthy())
        assert "y" in client.infer("double", X)
