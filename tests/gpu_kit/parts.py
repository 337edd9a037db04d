"""The kit's command line. Each part writes PART.json as it goes, so one that is cut off leaves what it has measured."""

import argparse
import functools
import json
import sys
import tempfile
import traceback
from pathlib import Path

import checks
import overheads
import steps
import torch
from trials import Bench

PARTS = {
    "checks": (checks.run, "sluice doctor, then exported models and the Recorder, against the CPU and across a resume"),
    "overheads-mlp": (functools.partial(overheads.run, "mlp"), "what each overhead optimization buys on an mlp"),
    "overheads-masks": (functools.partial(overheads.run, "masks"), "the same with large instance masks"),
    **{
        f"steps-{model}": (
            functools.partial(steps.run, model),
            f"steps of {what} against tuned PyTorch, in float32 and bfloat16",
        )
        for model, what in {"mlp": "an mlp", "resnet": "a ResNet-50", "bert": "a BERT-base"}.items()
    },
}


def main():
    listing = "\n".join(f"  {name:16} {what}" for name, (_, what) in PARTS.items())
    parser = argparse.ArgumentParser(
        ".kit/run", epilog=f"parts, of under 8 minutes each:\n{listing}", formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", nargs="?", choices=PARTS, metavar="PART")
    parser.add_argument(
        "--device", default="cuda", help="cuda, or cpu for a rehearsal with small batches and few steps"
    )
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results", help="the folder for PART.json")
    given = parser.parse_args()
    if not given.part:
        return parser.print_help()
    if given.device != "cpu" and not torch.cuda.is_available():
        parser.error("this PyTorch sees no GPU; rehearse with --device cpu")
    given.out.mkdir(parents=True, exist_ok=True)
    file = given.out / f"{given.part}.json"
    card = "CPU" if given.device == "cpu" else torch.cuda.get_device_name(given.device)
    found = {
        "part": given.part,
        "card": card,
        "torch": torch.__version__,
        "is_complete": False,
        "failures": 0,
        "results": {},
    }

    def note(name, measure):
        """One failure does not cost the other results."""
        try:
            result = measure()
        except Exception as error:
            traceback.print_exc()
            result = {"error": str(error)}
            found["failures"] += 1
        if bench.failed_trials:
            found["failures"] += len(bench.failed_trials)
            result["failed trials"], bench.failed_trials = bench.failed_trials, {}
        found["results"][name] = result
        print(name, json.dumps(result))
        file.write_text(json.dumps(found, indent=1))

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.device, Path(scratch))
        PARTS[given.part][0](bench, note)
    file.write_text(json.dumps(found | {"is_complete": True, "seconds": round(bench.seconds())}, indent=1))
    print(f"wrote {file} in {bench.seconds():.0f} s, with {found['failures']} failures")
    sys.exit(found["failures"] > 0)


if __name__ == "__main__":
    main()
