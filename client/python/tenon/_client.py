from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, Literal, overload

import grpc

from tenon._connection import Connection, TenonError, Tls
from tenon._messages import Inputs, Message, Outputs, read_answers, v1, write_request
from tenon._model import Model, read_model
from tenon._stream import Stream, may_resend, outcome


class Client:
    """A connection to a Tenon server, which any number of threads may share.

    `tls` is True to trust the system's authorities, or a Tls. `token` is sent as a bearer token;
    without TLS, only to this machine unless `allow_plaintext_token`. `timeout` is in seconds, for
    each request. Failed requests raise TenonError.
    """

    def __init__(
        self,
        address: str = "127.0.0.1:8001",
        *,
        tls: bool | Tls = False,
        token: str | None = None,
        allow_plaintext_token: bool = False,
        timeout: float | None = None,
    ) -> None:
        files = Tls() if tls is True else tls or None
        self._connection = Connection(address, files, token, allow_plaintext_token)
        self._timeout = timeout

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.channel.close()

    def models(self) -> list[Model]:
        """Every version that the server knows, whatever its state."""
        response = self._call("ListModels", v1.ListModelsRequest(), v1.ListModelsResponse)
        return [read_model(model) for model in response.models]

    def describe(self, model: str, *, version: int = 0) -> Model:
        """A loaded model, with its labels. Version 0 is the latest."""
        request = v1.DescribeModelRequest(name=model, version=version)
        return read_model(self._call("DescribeModel", request, v1.Model))

    def load(self, model: str) -> None:
        """Returns once the model is ready. The server must be in explicit mode."""
        self._call("LoadModel", v1.LoadModelRequest(name=model), v1.LoadModelResponse)

    def unload(self, model: str) -> None:
        self._call("UnloadModel", v1.UnloadModelRequest(name=model), v1.UnloadModelResponse)

    def infer(
        self,
        model: str,
        inputs: Inputs,
        *,
        outputs: Sequence[str] = (),
        version: int = 0,
        priority: int = 0,
    ) -> Outputs:
        """Runs a model on arrays by name, or on one array if it has one input.

        The arrays go as .npy files, so the server converts them where that can mean only one
        thing, such as float64 to float32. `outputs` names those wanted; by default, all.
        """
        messages = write_request(
            inputs, model=model, outputs=outputs, version=version, priority=priority
        )
        fruitless_calls = 0
        while True:
            try:
                return self._infer_once(messages)
            except TenonError as error:
                fruitless_calls += 1
                if not may_resend(error, fruitless_calls):
                    raise

    def _infer_once(self, messages: Sequence[Message]) -> Outputs:
        if len(messages) == 1:
            method = self._connection.method("unary_stream", "Infer", v1.InferResponse)
            responses = method(messages[0], timeout=self._timeout)
        else:
            method = self._connection.method("stream_stream", "InferStream", v1.InferResponse)
            responses = method(iter(messages), timeout=self._timeout)
        with self._connection.errors():
            results = [outcome(*answer) for answer in read_answers(responses)]
        if not results:
            raise TenonError(grpc.StatusCode.UNAVAILABLE, "the call ended without an answer")
        if isinstance(results[0], TenonError):
            raise results[0]
        return results[0]

    @overload
    def stream(
        self,
        model: str,
        requests: Iterable[Inputs],
        *,
        return_errors: Literal[False] = False,
        window: int = 8,
        outputs: Sequence[str] = (),
        version: int = 0,
        priority: int = 0,
    ) -> Iterator[Outputs]: ...

    @overload
    def stream(
        self,
        model: str,
        requests: Iterable[Inputs],
        *,
        return_errors: Literal[True],
        window: int = 8,
        outputs: Sequence[str] = (),
        version: int = 0,
        priority: int = 0,
    ) -> Iterator[Outputs | TenonError]: ...

    def stream(
        self,
        model: str,
        requests: Iterable[Inputs],
        *,
        return_errors: bool = False,
        window: int = 8,
        outputs: Sequence[str] = (),
        version: int = 0,
        priority: int = 0,
    ) -> Iterator[Outputs | TenonError]:
        """Yields what `infer` would return for each request, in order, with `window` in flight.

        With `return_errors`, a failed request yields its TenonError and the rest go on.
        """
        if window < 1:
            raise ValueError("the window must hold at least one request")
        head = {"model": model, "outputs": outputs, "version": version, "priority": priority}
        head["timeout_microseconds"] = round((self._timeout or 0) * 1e6)
        numbered = enumerate(requests)
        with closing(Stream(self._connection, self._timeout)) as stream:
            while True:
                for number, inputs in islice(numbered, window - len(stream)):
                    stream.send(write_request(inputs, id=str(number), **head))
                if not stream:
                    return
                result = stream.receive()
                if isinstance(result, TenonError) and not return_errors:
                    raise result
                yield result

    def _call(self, name: str, request: Message, response: Message) -> Any:
        with self._connection.errors():
            return self._connection.method("unary_unary", name, response)(
                request, timeout=self._timeout
            )
