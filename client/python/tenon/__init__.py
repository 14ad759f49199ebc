"""Sends NumPy arrays to a Tenon inference server.

with tenon.Client("127.0.0.1:8001") as client:
    outputs = client.infer("digits", {"image": image})
"""

from tenon._client import Client
from tenon._connection import TenonError, Tls
from tenon._model import Binding, Model, Quantization

__all__ = ["Binding", "Client", "Model", "Quantization", "TenonError", "Tls"]
