"""The messages of tenon.v1, and arrays to and from them.

The classes are built from the schema's descriptor, in a pool of their own. Unlike generated code,
that works with any version of protobuf and clashes with no other package's messages. After a change
to the schema, run this from the project's root:

    protoc -o client/python/tenon/tenon.binpb proto/tenon.proto
"""

import io
from collections.abc import Iterator, Mapping
from importlib import resources
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from google.protobuf import descriptor_pb2, message_factory
from numpy.typing import ArrayLike, NDArray

Inputs: TypeAlias = Mapping[str, ArrayLike] | ArrayLike
Outputs: TypeAlias = dict[str, NDArray[Any]]
Message: TypeAlias = Any

CHUNK_BYTES = 1 << 20

_schema = descriptor_pb2.FileDescriptorSet.FromString(
    resources.files("tenon").joinpath("tenon.binpb").read_bytes()
)
_classes = message_factory.GetMessages(_schema.file).values()
v1 = SimpleNamespace(**{each.DESCRIPTOR.name: each for each in _classes})


def enum_name(message: Message, field: str) -> str:
    """A field's value without its prefix: "float32" for DATA_TYPE_FLOAT32."""
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    return str(values.get(getattr(message, field), values[0]).name.rsplit("_")[-1].lower())


def write_request(inputs: Inputs, **head: object) -> list[Message]:
    """The messages that carry `inputs` as .npy files, with a chunk's worth of bytes in each."""
    messages = [v1.InferRequest(output_encoding="ENCODING_NPY", **head)]
    room = CHUNK_BYTES
    for name, array in inputs.items() if isinstance(inputs, Mapping) else [("", inputs)]:
        file = io.BytesIO()
        np.save(file, np.asarray(array), allow_pickle=False)
        rest = file.getbuffer()
        start = {"name": name, "encoding": "ENCODING_NPY", "total_bytes": len(rest)}
        while rest:
            if room == 0:
                messages[-1].more = True
                messages.append(v1.InferRequest())
                room = CHUNK_BYTES
            piece, rest = rest[:room], rest[room:]
            messages[-1].inputs.add(data=bytes(piece), **start)
            room -= len(piece)
            start = {}
    return messages


def read_answers(responses: Iterator[Message]) -> Iterator[tuple[Message, Outputs]]:
    """Each answer's first message, and its arrays."""
    head, missing = None, 0
    files: dict[str, io.BytesIO] = {}
    for response in responses:
        head = response if head is None else head
        for piece in response.outputs:
            if missing == 0:
                file = files[piece.name] = io.BytesIO()
                missing = piece.total_bytes or len(piece.data)
            missing -= file.write(piece.data)
        if not response.more:
            yield head, {name: _load(file) for name, file in files.items()}
            head, files = None, {}


def _load(file: io.BytesIO) -> NDArray[Any]:
    file.seek(0)
    return np.asarray(np.load(file, allow_pickle=False))
