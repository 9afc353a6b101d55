"""`engines.py ENGINE FOLDER`, in the environment of benchmarks/engines.yaml: embeds tokens.json with model.onnx.

An engine gets batches of equal length, so it pays for no padding, and the better of two ways to use the cores.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, groupby
from pathlib import Path

import numpy as np
import onnxruntime
import openvino

CORES = len(os.sched_getaffinity(0))


def onnx_runtime(model: Path, streams: int) -> Callable:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES // streams
    session = onnxruntime.InferenceSession(model, options)
    return lambda ids: session.run(None, {"ids": ids})[0]


def open_vino(model: Path, streams: int) -> Callable:
    settings = {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": streams, "INFERENCE_NUM_THREADS": CORES}
    compiled = openvino.Core().compile_model(model, "CPU", settings)
    free = [compiled.create_infer_request() for _ in range(streams)]

    def infer(ids: np.ndarray) -> np.ndarray:
        request = free.pop()
        vectors = request.infer([ids])[0]
        free.append(request)
        return vectors

    return infer


def main(engine: str, folder: Path) -> None:
    tokens = json.loads((folder / "tokens.json").read_text())
    order = sorted(range(len(tokens)), key=lambda row: -len(tokens[row]))
    alike = groupby(order, lambda row: len(tokens[row]))
    parts = [part for length, rows in alike for part in batched(rows, max(1, 512 // length), strict=False)]
    batches = [np.array([tokens[row] for row in part]) for part in parts]

    def embed(streams: int, infer: Callable, batches: list[np.ndarray]) -> tuple[float, list]:
        with ThreadPoolExecutor(streams) as pool:
            start = time.perf_counter()
            vectors = list(pool.map(infer, batches))
        return time.perf_counter() - start, vectors

    load = onnx_runtime if engine == "ONNX Runtime" else open_vino
    ways = [(streams, load(folder / "model.onnx", streams)) for streams in {1, CORES}]
    streams, infer = min(ways, key=lambda way: embed(*way, batches[::10])[0])
    seconds, vectors = embed(streams, infer, batches)
    np.save(folder / "vectors.npy", np.concatenate(vectors)[np.argsort(order)])
    print(json.dumps([seconds, f"{streams} at once"]))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
