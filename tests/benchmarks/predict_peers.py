"""A model alone, on inputs that are in memory already. Texts are sorted by length.

Usage: python -m benchmarks.predict_peers STYLE WORKLOAD FOLDER; it then acts as a Peer, whose step is all the inputs.
"""

import os
import sys
import time
import warnings
from pathlib import Path

import pandas as pd
import torch

from benchmarks import real_peers

RESNET = "resnet18.a1_in1k"
BATCH, SIDE, MAX_LENGTH = 32, 224, 256


def news(rows):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(real_peers.MINILM)
    texts = sorted(tokenizer(list(rows.text), truncation=True, max_length=MAX_LENGTH).input_ids, key=len)
    padded = (
        tokenizer.pad({"input_ids": texts[i : i + BATCH]}, return_tensors="pt") for i in range(0, len(texts), BATCH)
    )
    return real_peers.minilm(4), [(batch.input_ids, batch.attention_mask) for batch in padded]


def photos(rows):
    """Their values make no difference to the time."""
    return real_peers.from_timm(RESNET), [(batch,) for batch in torch.randn(len(rows), 3, SIDE, SIDE).split(BATCH)]


def with_onnx_runtime(model, batches, file):
    import onnxruntime

    names = [f"input{i}" for i in range(len(batches[0]))]
    axes = {name: {0: "batch"} | ({1: "length"} if batches[0][0].dim() == 2 else {}) for name in names}
    torch.onnx.export(model, batches[0], file, input_names=names, dynamic_axes=axes, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(file, options)
    feeds = [{name: values.numpy() for name, values in zip(names, batch)} for batch in batches]
    torch.testing.assert_close(
        torch.from_numpy(session.run(None, feeds[-1])[0]), model(*batches[-1]), atol=1e-3, rtol=1e-3
    )
    return lambda: [session.run(None, feed) for feed in feeds]


def with_pytorch(model, batches, style):
    if batches[0][0].dim() == 4:
        model.to(memory_format=torch.channels_last)
        batches = [(x.contiguous(memory_format=torch.channels_last),) for (x,) in batches]
    forward = torch.compile(model) if style.startswith("compiled") else model

    def predict():
        with torch.autocast("cpu", enabled=style.endswith("autocast")):  # which converts each weight only once
            return [forward(*batch) for batch in batches]

    return predict


@torch.no_grad()
def main(style, workload, folder):
    model, batches = {"news": news, "photos": photos}[workload](pd.read_csv(Path(folder) / f"{workload}.csv"))
    model.eval()
    if style == "onnx":
        predict = with_onnx_runtime(model, batches, str(Path(folder) / f"{workload}.onnx"))
    else:
        predict = with_pytorch(model, batches, style)
    for line in sys.stdin:
        start = time.perf_counter()
        for _ in range(int(line)):
            predict()
        print(1000 * (time.perf_counter() - start) / max(int(line), 1), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
