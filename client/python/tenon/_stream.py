"""Many requests in flight on one call."""

import queue
import threading
from typing import Any

import grpc

from tenon._connection import Connection, TenonError
from tenon._messages import Message, Outputs, read_answers, v1

_STATUSES = {status.value[0]: status for status in grpc.StatusCode}
_MOST_CALLS = 3


def outcome(head: Message, outputs: Outputs) -> Outputs | TenonError:
    if not head.HasField("error"):
        return outputs
    return TenonError(_STATUSES.get(head.error.code, grpc.StatusCode.UNKNOWN), head.error.message)


def may_resend(end: Exception, fruitless_calls: int) -> bool:
    """gRPC cancels a call that reaches a server just as it shuts down. A run changes nothing."""
    codes = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
    return isinstance(end, TenonError) and end.code in codes and fruitless_calls < _MOST_CALLS


class _Call:
    """One two-way call. `answers` gets each (id, outcome), and last (None, why it ended)."""

    def __init__(self, connection: Connection) -> None:
        self.requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[tuple[str | None, Any]] = queue.SimpleQueue()
        method = connection.method("stream_stream", "InferStream", v1.InferResponse)
        self._responses = method(iter(self.requests.get, None))
        threading.Thread(target=self._read, args=[connection], daemon=True).start()

    def _read(self, connection: Connection) -> None:
        end: Exception = TenonError(grpc.StatusCode.UNAVAILABLE, "the server ended the stream")
        try:
            with connection.errors():
                for head, outputs in read_answers(self._responses):
                    self.answers.put((head.id, outcome(head, outputs)))
        except Exception as error:
            end = error
        self.answers.put((None, end))

    def close(self) -> None:
        self._responses.cancel()
        self.requests.put(None)


class Stream:
    """Answers in the order of the requests, whatever order the server finishes them in."""

    def __init__(self, connection: Connection, timeout: float | None) -> None:
        self._connection = connection
        self._timeout = timeout
        self._call = _Call(connection)
        self._fruitless_calls = 0
        self._pending: dict[str, list[Message]] = {}
        self._answered: dict[str, Outputs | TenonError] = {}

    def __len__(self) -> int:
        return len(self._pending)

    def send(self, messages: list[Message]) -> None:
        self._pending[messages[0].id] = messages
        for message in messages:
            self._call.requests.put(message)

    def receive(self) -> Outputs | TenonError:
        """The oldest request's outcome. It raises only if the stream itself fails."""
        oldest = next(iter(self._pending))
        while oldest not in self._answered:
            try:
                answered, result = self._call.answers.get(timeout=self._timeout)
            except queue.Empty:
                answered = oldest
                result = TenonError(grpc.StatusCode.DEADLINE_EXCEEDED, "no answer came in time")
            if answered is None:
                self._resend(result)
            elif answered in self._pending:
                self._answered[answered] = result
                self._fruitless_calls = 0
        del self._pending[oldest]
        return self._answered.pop(oldest)

    def _resend(self, end: Exception) -> None:
        """A server that is stopping hands back what it has not run."""
        self._fruitless_calls += 1
        if not may_resend(end, self._fruitless_calls):
            raise end
        self._call.close()
        self._call = _Call(self._connection)
        for name, messages in self._pending.items():
            if name not in self._answered:
                self.send(messages)

    def close(self) -> None:
        self._call.close()
