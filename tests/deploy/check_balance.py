"""Three replicas share a load, and are restarted in turn: behind HAProxy, and found by DNS."""

import contextlib
import logging
import time

import places
import pytest
from deployment import DEPLOY, MODELS, faultless_load, served
from serving import running_server, wait_until
from tools import is_listening, running

HOSTS = ["127.0.0.11", "127.0.0.12", "127.0.0.13"]
RATE = ["--rate=600", "--connections=6"]


class Replicas(contextlib.ExitStack):
    def __init__(self, *flags):
        super().__init__()
        self.servers = {}
        self._flags = ["--grpc-port=8001", "--metrics-port=8002", *flags]
        self._stacks = {host: self.enter_context(contextlib.ExitStack()) for host in HOSTS}

    def stop(self, host):
        self._stacks[host].close()

    def start(self, host):
        flags = [f"--grpc-address={host}", f"--metrics-address={host}", "--threads=1", *self._flags]
        self.servers[host] = self._stacks[host].enter_context(running_server(MODELS, *flags))

    def wait_for_traffic(self, host):
        wait_until(lambda: time.sleep(0.2) or served(self.servers[host]) > 100, f"load on {host}")

    def check_shares(self, tolerance):
        for host in HOSTS:
            self.wait_for_traffic(host)
        before = [served(server) for server in self.servers.values()]
        time.sleep(5)
        counts = [served(s) - old for s, old in zip(self.servers.values(), before, strict=True)]
        logging.warning("served in 5 s: %s", counts)
        assert counts == pytest.approx([sum(counts) / 3] * 3, rel=tolerance)


@pytest.mark.parametrize("kind", ["--protocol=tenon", "--protocol=oip", "--stream"])
def test_behind_haproxy(kind):
    with Replicas("--drain-delay-secs=3") as replicas:
        for host in HOSTS:
            replicas.start(host)
        with running("haproxy", "-db", "-f", DEPLOY / "haproxy.cfg"):
            wait_until(lambda: is_listening(8000))
            with faultless_load("127.0.0.1:8000", *RATE, kind) as report:
                # A proxy places a whole stream, so streams even out less than calls.
                replicas.check_shares(0.6 if kind == "--stream" else 0.05)
                for host in HOSTS:
                    replicas.stop(host)
                    replicas.start(host)
                    time.sleep(2)  # For HAProxy's two health checks.
                if kind != "--stream":
                    replicas.check_shares(0.05)
    logging.warning("%d requests, %d failed", report["requests"], report["errors"])


@pytest.mark.parametrize("kind", ["--protocol=tenon", "--stream"])
def test_by_a_name_whose_addresses_change(kind, tmp_path, monkeypatch):
    """As a headless service's does. The programs see a hosts file of the test's own."""
    hosts = tmp_path / "hosts"

    def publish(addresses):
        hosts.write_text("".join(f"{address} replicas.test\n" for address in addresses))

    publish(HOSTS[:1])
    mount = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', hosts]
    monkeypatch.setattr(places, "EMULATOR", mount + places.EMULATOR)
    monkeypatch.setenv("GRPC_DNS_RESOLVER", "native")
    # gRPC looks a name up every 30 s at most.
    with Replicas("--max-connection-age-secs=2", "--drain-delay-secs=35") as replicas:
        replicas.start(HOSTS[0])
        with faultless_load("replicas.test:8001", *RATE, kind) as report:
            replicas.wait_for_traffic(HOSTS[0])
            for host in HOSTS[1:]:
                replicas.start(host)
            publish(HOSTS)
            replicas.check_shares(0.6 if kind == "--stream" else 0.05)
            publish(HOSTS[1:])
            replicas.stop(HOSTS[0])
            time.sleep(1)
        # The second signal, at the end of the block, then cuts the delay short.
        for server in replicas.servers.values():
            server.process.terminate()
        time.sleep(0.5)
    logging.warning("%d requests, %d failed", report["requests"], report["errors"])
