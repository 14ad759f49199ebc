"""tenon.v1, the Open Inference Protocol through the stock tritonclient, health and reflection."""

import asyncio
import io
import queue
import random

import grpc
import numpy as np
import pytest
import server_models as models
import tritonclient.grpc as triton
import tritonclient.grpc.aio as triton_aio
from google.protobuf import descriptor_pb2
from server_calls import (
    FOREVER,
    HEALTH,
    TENON,
    Client,
    Code,
    Stream,
    arrays,
    fails,
    message,
    npy,
    request,
    tensor,
    triton_input,
)
from serving import PATIENCE, running_server
from tritonclient.grpc import service_pb2, service_pb2_grpc

X = np.arange(8, dtype=np.float32).reshape(2, 4)
TYPED_FIELDS = {
    "bool": "bool_contents",
    "int8": "int_contents",
    "int16": "int_contents",
    "int32": "int_contents",
    "int64": "int64_contents",
    "uint8": "uint_contents",
    "uint16": "uint_contents",
    "uint32": "uint_contents",
    "uint64": "uint64_contents",
    "float16": None,
    "float32": "fp32_contents",
    "float64": "fp64_contents",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    models.scale(folder / "double.onnx")
    (folder / "double.labels.txt").write_bytes(b"\xef\xbb\xbfant\r\nbee\r\n\r\ndog \xff\r\n")
    models.spin(folder / "spin.onnx")
    for dtype in TYPED_FIELDS:
        models.echo(folder / f"{dtype}.onnx", dtype)
    with running_server(folder, "--threads", 2, "--grpc-threads", 2) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as made:
        yield made


@pytest.fixture
def stock(server):
    with triton.InferenceServerClient(server.address) as made:
        yield made


@pytest.fixture
def stub(client):
    return service_pb2_grpc.GRPCInferenceServiceStub(client.channel)


def oip_request(model, x, **fields):
    described = {"name": "x", "datatype": triton_input("x", x).datatype(), "shape": x.shape}
    return service_pb2.ModelInferRequest(
        model_name=model, inputs=[described], raw_input_contents=[x.tobytes()], **fields
    )


def test_describes_a_model(client):
    model = client.call(TENON + "DescribeModel", name="double")
    assert (model.name, model.version, model.format, model.batchable) == ("double", 1, "onnx", True)
    assert [(b.name, b.id, list(b.shape)) for b in model.outputs] == [
        ("y", 0, [-1, 4]),
        ("z", 1, [-1, 4]),
    ]
    assert list(model.outputs[0].labels) == ["ant", "bee", "", "dog \ufffd"]
    assert client.models()["double", 1] == ("READY", "")


@pytest.mark.emulated
def test_answers_with_the_outputs_asked_for_and_its_timing(client):
    (reply,) = client.start(request("double", X, id="7", outputs=["z"]))
    assert (reply.id, reply.model, reply.version, reply.timing.batch_size) == ("7", "double", 1, 1)
    assert reply.timing.compute_nanoseconds > 0
    assert list(arrays([reply])) == ["z"]
    np.testing.assert_array_equal(arrays([reply])["z"], -X)
    assert client.infer("double", X[:0])["y"].shape == (0, 4)
    assert client.infer("spin", np.int64(5))["y"] == 5


def test_converts_npy_where_it_can_mean_one_thing(client):
    def infer(array):
        given = message("Tensor", encoding="ENCODING_NPY", data=npy(array))
        return client.infer("double", inputs=[given], output_encoding="ENCODING_NPY")["y"]

    np.testing.assert_array_equal(infer(np.asfortranarray(X.astype(">f8"))), 2 * X)
    np.testing.assert_array_equal(infer(X[0]), 2 * X[:1])
    with fails(Code.INVALID_ARGUMENT, "uint8", "float32"):
        infer(X.astype(np.uint8))


@pytest.mark.parametrize("encoding", ["ENCODING_RAW", "ENCODING_NPY"])
def test_large_outputs_reach_a_client_with_the_default_limit(client, encoding):
    x = np.random.default_rng(0).random((700_001, 4), np.float32)
    outputs = client.infer("double", x, output_encoding=encoding)
    np.testing.assert_array_equal(outputs["y"], 2 * x)
    np.testing.assert_array_equal(outputs["z"], -x)


def test_wrong_requests_say_what_was_expected_and_what_came(client):
    short = tensor("x", X)
    short.data = short.data[:-1]
    huge = message("Tensor", name="x", dtype="DATA_TYPE_FLOAT32", shape=[1 << 62, 4])
    for fields, texts in [
        ({"x": X.astype(np.int32)}, ["float32 [?,4]", "int32 [2,4]"]),
        ({"x": X.T}, ["[?,4]", "[4,2]"]),
        ({"inputs": [tensor("w", X)]}, ["'w'", "'x'"]),
        ({"inputs": [short]}, ["32", "31"]),
        ({"inputs": [huge]}, ["'x'"]),
        ({"inputs": []}, ["'x'", "missing"]),
        ({"inputs": [tensor("x", X)] * 2}, ["twice"]),
        ({"inputs": [message("Tensor", name="x")]}, ["dtype"]),
        ({"x": X, "outputs": ["w"]}, ["'w'", "'y', 'z'"]),
        ({"x": X, "outputs": ["y", "y"]}, ["twice"]),
        ({"x": X, "more": True}, ["InferStream"]),
    ]:
        with fails(Code.INVALID_ARGUMENT, *texts):
            client.infer("double", **fields)
    with fails(Code.NOT_FOUND, "'triple'"):
        client.infer("triple", X)
    with fails(Code.NOT_FOUND, "version 2", "are 1"):
        client.infer("double", X, version=2)
    with fails(Code.NOT_FOUND, "ééé"):
        client.infer("é" * 50_000, X)


def test_stream_answers_out_of_order_and_outlives_a_failure(client):
    with client.stream() as stream:
        stream.send(request("spin", FOREVER, id="endless"), request("double", X.T, id="bad"))
        failure = stream.receive()
        assert (failure.id, failure.error.code) == ("bad", Code.INVALID_ARGUMENT.value[0])
        stream.send(*(request("double", X + i, id=str(i)) for i in range(500)))
        replies = {reply.id: reply for reply in (stream.receive() for _ in range(500))}
    for i in range(500):
        np.testing.assert_array_equal(arrays([replies[str(i)]])["y"], 2 * (X + i))


def in_pieces(x, cuts, **fields):
    first = tensor("x", x)
    data = first.data
    first.data, first.total_bytes = data[: cuts[0]], len(data)
    messages = [request("uint8", inputs=[first], more=True, **fields)]
    for begin, end in zip(cuts, [*cuts[1:], None], strict=True):
        piece = message("Tensor", data=data[begin:end])
        messages.append(message("InferRequest", inputs=[piece], more=end is not None))
    return messages


def test_stream_joins_an_input_cut_anywhere(client):
    rng = random.Random(0)
    with client.stream() as stream:
        for size in [2, 100, 5_000_000]:
            x = np.frombuffer(rng.randbytes(size), np.uint8)
            stream.send(*in_pieces(x, sorted(rng.randrange(size) for _ in range(5))))
            replies = [stream.receive()]
            while replies[-1].more:
                replies.append(stream.receive())
            np.testing.assert_array_equal(arrays(replies)["y"], x)
        first, _, last = in_pieces(x[:30], [10, 20], id="gap")
        stream.send(first, last, request("double", X, id="next"))
        assert "only 20 came" in stream.receive().error.message
        assert stream.receive().id == "next"
        stream.close()
        assert list(stream.call) == []


def test_damaged_messages_are_refused_or_served(client):
    rng = random.Random(1)
    for path, good in [
        ("/tenon.v1.Inference/Infer", request("double", X, id="a", outputs=["y"])),
        ("/inference.GRPCInferenceService/ModelInfer", oip_request("double", X)),
    ]:
        refused = 0
        for _ in range(150):
            data = bytearray(good.SerializeToString())
            data[rng.randrange(len(data))] = rng.randrange(256)
            try:
                list(client.channel.unary_stream(path)(bytes(data[: rng.randrange(2 * len(data))])))
            except grpc.RpcError as error:
                assert error.code() in (Code.INVALID_ARGUMENT, Code.NOT_FOUND), error.details()
                refused += 1
        assert refused > 50
    assert client.is_healthy()


def test_stock_client_reads_metadata_and_config(stock):
    assert stock.is_server_live() and stock.is_server_ready() and stock.is_model_ready("double")
    assert not stock.is_model_ready("triple") and not stock.is_model_ready("double", "2")
    assert "statistics" in stock.get_server_metadata().extensions
    metadata = stock.get_model_metadata("double", as_json=True)
    assert metadata["versions"] == ["1"]
    assert metadata["inputs"] == [{"name": "x", "datatype": "FP32", "shape": ["-1", "4"]}]
    config = stock.get_model_config("double").config
    assert config.max_batch_size > 0 and list(config.output[1].dims) == [4]
    assert stock.get_model_config("uint8").config.max_batch_size == 0
    with fails(Code.INVALID_ARGUMENT, "latest"):
        stock.get_model_metadata("double", "latest")


def test_statistics_count_rows_runs_and_failures(stock):
    def counts():
        (stats,) = stock.get_inference_statistics("double").model_stats
        times = stats.inference_stats
        return np.array(
            [stats.inference_count, times.success.count, times.queue.count, times.fail.count]
        )

    before = counts()
    stock.infer("double", [triton_input("x", X)])
    with fails(Code.INVALID_ARGUMENT):
        stock.infer("double", [triton_input("x", X.T)])
    assert list(counts() - before) == [2, 1, 1, 1]
    assert len(stock.get_inference_statistics().model_stats) == len(TYPED_FIELDS) + 2


@pytest.mark.parametrize("dtype", TYPED_FIELDS)
def test_every_type_raw_and_as_typed_contents(stock, stub, dtype):
    limits = np.iinfo(dtype) if "int" in dtype else None
    x = np.array([limits.min, limits.max, 1] if limits else [0, -1.5, 1], dtype)
    np.testing.assert_array_equal(stock.infer(dtype, [triton_input("x", x)]).as_numpy("y"), x)
    if field := TYPED_FIELDS[dtype]:
        typed = oip_request(dtype, x)
        typed.ClearField("raw_input_contents")
        getattr(typed.inputs[0].contents, field).extend(x.tolist())
        assert stub.ModelInfer(typed).raw_output_contents == [x.tobytes()]


def test_wrong_typed_contents_are_refused(stub):
    for contents, text in [
        ({"int_contents": [1, 128]}, "element 1 is out of"),
        ({"int_contents": [1, 2, 3]}, "takes 2 values, but got 3"),
        ({}, "takes 2 values, but got 0"),
        ({"uint_contents": [1, 2]}, "expected int_contents, but got uint_contents"),
    ]:
        given = {"name": "x", "datatype": "INT8", "shape": [2], "contents": contents}
        with fails(Code.INVALID_ARGUMENT, text):
            stub.ModelInfer(service_pb2.ModelInferRequest(model_name="int8", inputs=[given]))
    mixed = oip_request("int8", np.zeros(1, np.int8))
    mixed.inputs[0].contents.int_contents.append(1)
    with fails(Code.INVALID_ARGUMENT, "both"):
        stub.ModelInfer(mixed)


def test_stock_client_sends_and_gets_npy_files(stock):
    file = triton_input("x", np.array([npy(X.astype(np.float64))], object))
    result = stock.infer("double", [file], parameters={"npy": True}, request_id="r")
    np.testing.assert_array_equal(np.load(io.BytesIO(result.as_numpy("y")[0])), 2 * X)
    assert (result.get_response().id, result.get_response().model_version) == ("r", "1")
    with fails(Code.INVALID_ARGUMENT, "BYTES", "'npy'"):
        stock.infer("double", [file])


def test_classification(stock):
    x = np.array([[1, 4, 0.25, 3], [np.nan, 0, 0, -1]], np.float32)
    wanted = [triton.InferRequestedOutput("y", 2), triton.InferRequestedOutput("z", 99)]
    result = stock.infer("double", [triton_input("x", x)], outputs=wanted)
    assert result.as_numpy("y").tolist() == [
        [b"8.000000:1:bee", "6.000000:3:dog \ufffd".encode()],
        [b"0.000000:1:bee", b"0.000000:2:"],
    ]
    assert result.as_numpy("z").shape == (2, 4)
    codes = triton_input("x", np.array([3, 200, 7], np.uint8))
    result = stock.infer("uint8", [codes], outputs=[triton.InferRequestedOutput("y", 2)])
    assert result.as_numpy("y").tolist() == [b"200:1", b"7:2"]


def test_what_tenon_lacks_is_refused_by_name(stock):
    with fails(Code.UNIMPLEMENTED, "sequences"):
        stock.infer("double", [triton_input("x", X)], sequence_id=3, sequence_start=True)
    shared = triton.InferInput("x", [2, 4], "FP32")
    shared.set_shared_memory("region", 32)
    with fails(Code.UNIMPLEMENTED, "shared memory"):
        stock.infer("double", [shared])
    with fails(Code.UNIMPLEMENTED, "shared memory"):
        stock.register_system_shared_memory("region", "/key", 32)
    with fails(Code.FAILED_PRECONDITION, "explicit"):
        stock.unload_model("double")


def test_stock_stream_keeps_order_and_outlives_a_failure(stock):
    results = queue.SimpleQueue()
    stock.start_stream(lambda result, error: results.put(error or result))
    stock.async_stream_infer("spin", [triton_input("x", np.array(200_000))])
    stock.async_stream_infer("triple", [triton_input("x", X)])
    stock.async_stream_infer("double", [triton_input("x", X)], enable_empty_final_response=True)
    stock.stop_stream()
    slow, failure, quick = (results.get(timeout=PATIENCE) for _ in range(3))
    assert slow.as_numpy("y") == 200_000
    assert "unknown model 'triple'" in failure.message()
    np.testing.assert_array_equal(quick.as_numpy("y"), 2 * X)
    assert quick.get_response().parameters["triton_final_response"].bool_param


def test_stream_ends_with_the_failure_on_request(stub):
    requests = [oip_request("double", X), oip_request("triple", X)]
    call = stub.ModelStreamInfer(iter(requests), metadata=[("triton_grpc_error", "true")])
    assert next(call).infer_response.model_name == "double"
    with fails(Code.NOT_FOUND):
        next(call)


def test_stock_asyncio_client(server):
    async def run():
        async with triton_aio.InferenceServerClient(server.address) as client:
            calls = [client.infer("double", [triton_input("x", X + i)]) for i in range(50)]
            return [result.as_numpy("y") for result in await asyncio.gather(*calls)]

    np.testing.assert_array_equal(asyncio.run(run()), [2 * (X + i) for i in range(50)])


def test_standard_health(client):
    assert client.is_healthy() and client.is_healthy("tenon.v1.Inference")
    with fails(Code.NOT_FOUND):
        client.call(HEALTH + "Check", service="other")
    with fails(Code.UNIMPLEMENTED, "/no.Such/Method"):
        client.channel.unary_unary("/no.Such/Method")(b"")


def test_reflection_describes_every_service(client):
    method, ask = client.method("grpc.reflection.v1.ServerReflection.ServerReflectionInfo")
    stream = Stream(method)
    stream.send(ask(list_services="*"))
    services = [service.name for service in stream.receive().list_services_response.service]
    assert services == ["grpc.health.v1.Health", "inference.GRPCInferenceService", TENON[:-1]]
    for service in services:
        stream.send(ask(file_containing_symbol=service))
        sent = stream.receive().file_descriptor_response.file_descriptor_proto
        file, *imports = map(descriptor_pb2.FileDescriptorProto.FromString, sent)
        assert f"{file.package}.{file.service[0].name}" == service
        assert [each.name for each in imports] == list(file.dependency)
    stream.send(ask(file_containing_symbol="no.Such"))
    assert stream.receive().error_response.error_code == Code.NOT_FOUND.value[0]
    stream.close()
