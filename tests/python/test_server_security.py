"""TLS, tokens, and the limits on requests and memory."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import server_models as models
import tritonclient.grpc as triton
from server_calls import TENON, Client, Code, fails, message, npy, request, tensor, triton_input
from serving import PATIENCE, failed_start, measures_memory, running_server, wait_until

X = np.ones((1, 4), np.float32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("models")
    models.scale(made / "double.onnx")
    models.echo(made / "echo.onnx")
    models.fill(made / "fill.onnx")
    return made


def certificate(folder, name):
    """Writes a self-signed certificate for this machine, and returns it and its key."""
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", cert, "-keyout", key]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return cert, key


def trusting(root, identity=None):
    cert, key = [file.read_bytes() for file in identity] if identity else (None, None)
    return grpc.ssl_channel_credentials(root.read_bytes(), key, cert)


def is_served(server, credentials=None, token=None):
    with Client(server.address, credentials, token) as client:
        try:
            return "y" in client.infer("double", X)
        except grpc.RpcError as error:
            assert error.code() in (Code.UNAVAILABLE, Code.UNAUTHENTICATED)
            return False


def test_tls_is_reread_and_probes_have_a_plain_port(folder, tmp_path):
    cert, key = certificate(tmp_path, "server")
    flags = ["--grpc-server-cert", cert, "--grpc-server-key", key, "--health-port=0"]
    with running_server(folder, *flags) as server:
        old = trusting(cert)
        assert is_served(server, old) and not is_served(server)
        with Client(server.wait_for_log(r"serving health on (\S+)")[1]) as probe:
            assert probe.is_healthy()
            with fails(Code.UNIMPLEMENTED):
                probe.infer("double", X)
            with fails(Code.UNIMPLEMENTED):
                probe.call(TENON + "ListModels")
        with Client(server.address, old) as connected:
            connected.infer("double", X)
            certificate(tmp_path, "server")
            wait_until(lambda: is_served(server, trusting(cert)))
            assert not is_served(server, old)
            assert "y" in connected.infer("double", X)


def test_mutual_tls_admits_only_known_clients(folder, tmp_path):
    cert, key = certificate(tmp_path, "server")
    friend, stranger = certificate(tmp_path, "friend"), certificate(tmp_path, "stranger")
    roots = tmp_path / "roots.pem"
    roots.write_bytes(friend[0].read_bytes())
    flags = ["--grpc-server-cert", cert, "--grpc-server-key", key, "--grpc-root-cert", roots]
    with running_server(folder, *flags, "--grpc-use-ssl-mutual=true") as server:
        assert is_served(server, trusting(cert, friend))
        assert not is_served(server, trusting(cert, stranger))
        assert not is_served(server, trusting(cert))
        roots.write_bytes(stranger[0].read_bytes())
        wait_until(lambda: is_served(server, trusting(cert, stranger)))
        assert not is_served(server, trusting(cert, friend))


def test_bad_security_settings_refuse_the_start(folder, tmp_path):
    cert, _ = certificate(tmp_path, "server")
    _, other_key = certificate(tmp_path, "other")
    log = failed_start(folder, "--grpc-server-cert", cert, "--grpc-server-key", other_key)
    assert "other.key" in log
    assert "needs both" in failed_start(folder, "--grpc-root-cert", cert, status=2)
    assert "needs both" in failed_start(folder, "--grpc-use-ssl=true", status=2)
    tokens = tmp_path / "tokens"
    assert "cannot open" in failed_start(folder, "--token-file", tokens)
    tokens.write_text("# None yet.\n\n")
    assert "holds no token" in failed_start(folder, "--token-file", tokens)
    assert "empty" in failed_start(folder, "--token-file", "", status=2)
    assert "empty" in failed_start(folder, env={"TENON_TOKEN_FILE": ""}, status=2)


def test_tokens_guard_all_but_probes_and_are_reread(folder, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_bytes(b"\xef\xbb\xbfs3cret-one\r\n# A comment.\r\n  s3cret-two \r\n")
    with running_server(folder, "--token-file", tokens, "--log-requests") as server:
        assert is_served(server, token="s3cret-one") and is_served(server, token="s3cret-two")
        for wrong in [None, "s3cret", "s3cret-one1", "# A comment.", " "]:
            assert not is_served(server, token=wrong)
        with triton.InferenceServerClient(server.address) as stock:
            assert stock.is_server_ready()
            with fails(Code.UNAUTHENTICATED, "Bearer"):
                stock.get_model_metadata("double")
            stock.get_model_metadata("double", headers={"authorization": "bearer s3cret-one"})
        with Client(server.address, token="s3cret-one") as client, client.stream() as stream:
            stream.sync()
            tokens.write_text("s3cret-three")
            wait_until(lambda: is_served(server, token="s3cret-three"))
            with fails(Code.UNAUTHENTICATED):
                stream.sync()
            tokens.write_text("")
            wait_until(lambda: not is_served(server, token="s3cret-three"))
            assert not is_served(server) and client.is_healthy()
    assert "s3cret" not in server.log


def test_each_limit_just_under_and_just_over(folder):
    limits = ["--max-request-bytes=64KiB", "--max-output-bytes=64KiB", "--max-run-bytes=1MiB"]
    with (
        running_server(folder, *limits, "--max-rank=2", "--max-tensors=2") as server,
        Client(server.address) as client,
        triton.InferenceServerClient(server.address) as stock,
    ):
        data = np.zeros(1 << 20, np.uint8)
        for infer in [
            lambda x: client.infer("echo", x),
            lambda x: stock.infer("echo", [triton_input("x", x)]),
        ]:
            infer(data[:65536])
            with fails(Code.RESOURCE_EXHAUSTED, "65536"):
                infer(data[:65537])
            with fails(Code.RESOURCE_EXHAUSTED):
                infer(data)
            with fails(Code.RESOURCE_EXHAUSTED, "3 dimensions", "of 2"):
                infer(data[:1].reshape(1, 1, 1))

        deep = message("Tensor", encoding="ENCODING_NPY", data=npy(data[:1].reshape(1, 1, 1)))
        with fails(Code.RESOURCE_EXHAUSTED, "3 dimensions"):
            client.infer("echo", inputs=[deep])
        with fails(Code.RESOURCE_EXHAUSTED, "tensors than the limit of 2"):
            client.infer("echo", inputs=[tensor("x", X)] * 3)
        with fails(Code.RESOURCE_EXHAUSTED, "tensors than the limit of 2"):
            stock.infer("echo", [triton_input("x", X)] * 3)
        with fails(Code.RESOURCE_EXHAUSTED, "names, shapes and parameters"):
            client.infer("echo", outputs=[""] * 40_000)
        promised = message("Tensor", encoding="ENCODING_NPY", total_bytes=1 << 40)
        with fails(Code.RESOURCE_EXHAUSTED, "65536"):
            client.infer("echo", inputs=[promised])

        assert client.infer("fill", np.array([16383, 200_000]))["total"] == 200_000
        with fails(Code.RESOURCE_EXHAUSTED, "65536"):
            client.infer("fill", np.array([16384, 1]))
        with fails(Code.RESOURCE_EXHAUSTED, "1048576"):
            client.infer("fill", np.array([1, 1 << 40]))


def test_compressed_requests_need_their_flag(folder):
    def infer(server):
        with triton.InferenceServerClient(server.address) as stock:
            x = triton_input("x", np.zeros(100_000, np.uint8))
            return stock.infer("echo", [x], compression_algorithm="gzip").as_numpy("y")

    with running_server(folder) as server, fails(Code.UNIMPLEMENTED, "gzip"):
        infer(server)
    with running_server(folder, "--allow-compression") as server:
        assert infer(server).shape == (100_000,)


@measures_memory
def test_a_256_mib_tensor_passes_by_default(folder):
    x = np.arange(64 << 20, dtype=np.uint32).view(np.uint8)
    with running_server(folder) as server, Client(server.address) as client:
        assert np.array_equal(client.infer("echo", x)["y"], x)


@measures_memory
def test_many_of_the_largest_requests_stay_within_the_memory_limit(folder):
    size, limit = 16 << 20, 256 << 20
    data = request("echo", np.zeros(size, np.uint8)).SerializeToString()

    def send(_):
        with Client(server.address) as client:
            call = client.channel.unary_stream("/tenon.v1.Inference/Infer")(data, PATIENCE)
            try:
                assert sum(map(len, call)) > size
            except grpc.RpcError as error:
                assert error.code() in (Code.RESOURCE_EXHAUSTED, Code.UNAVAILABLE)
            return call.code()

    flags = [f"--max-request-bytes={size}", f"--memory-limit={limit}"]
    with (
        running_server(folder, *flags, "--grpc-threads=8") as server,
        ThreadPoolExecutor(64) as pool,
    ):
        list(pool.map(send, range(64)))
        assert server.memory_bytes("VmHWM") < limit
        wait_until(lambda: send(0) == Code.OK)
        wait_until(lambda: server.memory_bytes("RssAnon") < limit / 4)
