"""Sends digits to a server, one at a time.

pip install ./client/python
tenon-server examples/models &
python examples/classify.py 127.0.0.1:8001 examples/samples/digit_*.npy
"""

import sys

import numpy as np
import tenon

address, *paths = sys.argv[1:]
with tenon.Client(address) as client:
    for path in paths:
        outputs = client.infer("digits", {"image": np.load(path)})
        print(f"{path}: {outputs['probabilities'].argmax()}")
