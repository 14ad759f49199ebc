"""A channel to a server, and its errors."""

import ipaddress
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import grpc

from tenon._messages import Message


class TenonError(Exception):
    """A failed request. `code` is its grpc.StatusCode."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


@dataclass(frozen=True)
class Tls:
    """PEM files. With none, the system's authorities are trusted."""

    ca_file: str | os.PathLike[str] | None = None
    cert_file: str | os.PathLike[str] | None = None
    """With `key_file`, this client's own certificate, for mutual TLS."""
    key_file: str | os.PathLike[str] | None = None
    server_name: str | None = None
    """The name in the server's certificate, if it is not the address's."""


def _is_on_this_machine(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("localhost", "unix")


class Connection:
    def __init__(
        self, address: str, tls: Tls | None, token: str | None, plaintext_token: bool
    ) -> None:
        is_local = _is_on_this_machine(address)
        if token and not (tls or is_local or plaintext_token):
            raise ValueError(
                f"the token would cross the network to {address} unencrypted; "
                "use TLS, or pass allow_plaintext_token=True"
            )
        if token and not (token.isascii() and token.isprintable()):
            raise ValueError("a token may hold only printable ASCII")
        self._address = address
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        options: list[tuple[str, object]] = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.lb_policy_name", "round_robin"),
            ("grpc.max_reconnect_backoff_ms", 1000),
            ("grpc.enable_http_proxy", not is_local),
        ]
        if tls is None:
            self.channel = grpc.insecure_channel(address, options)
            return
        if (tls.cert_file is None) != (tls.key_file is None):
            raise ValueError("mutual TLS needs both a certificate and its key")
        if tls.server_name:
            options.append(("grpc.ssl_target_name_override", tls.server_name))
        files = (tls.ca_file, tls.key_file, tls.cert_file)
        pems = [Path(file).read_bytes() if file else None for file in files]
        self.channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(*pems), options)

    def method(self, kind: str, name: str, response: Message) -> Any:
        """A call to make; `kind` is a gRPC channel's, such as "unary_stream"."""
        call = getattr(self.channel, kind)(
            f"/tenon.v1.Inference/{name}",
            request_serializer=lambda message: message.SerializeToString(),
            response_deserializer=response.FromString,
        )
        return partial(call, metadata=self._metadata)

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turns gRPC's errors into ours."""
        try:
            yield
        except grpc.RpcError as error:
            message = error.details() or ""
            # gRPC's own words differ with its version, but each speaks of a "last error".
            if error.code() == grpc.StatusCode.UNAVAILABLE and "last error" in message:
                message = f"no server answers at {self._address} ({message})"
            raise TenonError(error.code(), message) from None
