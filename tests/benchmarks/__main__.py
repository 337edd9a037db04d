import argparse
import importlib
import tempfile
from pathlib import Path

from helpers.program import BUILD

BENCHMARKS = {
    "speed": ["mlp", "cnn", "resnet", "recording", "footprint", "crowded"],
    "ablation": ["ablation", "precision"],
    "real_models": ["models", "avx2", "bfloat16", "news", "frozen"],
    "language_models": ["language_model", "language_ablation"],
    "predict": ["predict"],
    "overheads": ["flush", "prefetch", "checkpoints", "ranks", "device", "plugin_build"],
    "from_python": ["recorder", "dataset"],
    "loading": ["jpeg", "csv", "text"],
    "shards": ["shards", "shard_loading", "shard_shuffle"],
    "labels": ["suspects", "curation", "scale"],
    "mistakes": ["mistakes", "leaks", "copies"],
    "samplers": ["samplers"],
    "verdict_sets": ["verdict_sets"],
    "verdicts": ["verdicts"],
    "detection": ["detector", "box_errors"],
    "tags": ["tags"],
    "chats": ["wrong_answers", "chat_hook"],
    "serving": ["serve", "watched"],
    "wide": ["wide"],
}
MODULES = {name: module for module, names in BENCHMARKS.items() for name in names}

parser = argparse.ArgumentParser("./dev bench", description="Prints Markdown. With no names, it runs mlp and cnn.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"all, or any of: {', '.join(MODULES)}")
parser.add_argument("--work", type=Path, help="a folder that keeps the runs of verdicts, or the inputs of wide")
verdicts = parser.add_argument_group("for verdicts")
verdicts.add_argument("--only", nargs="+", default=["development"], help="sets, or halves: development, held_out")
verdicts.add_argument("--side", type=int, help="the photos' size in pixels, in place of the one that audit picks")
verdicts.add_argument("--audit-only", action="store_true", help="leave out the runs of a plain config")
wide = parser.add_argument_group("for wide")
wide.add_argument(
    "--rows", nargs="+", default=[""], metavar="REGEX", help='such as "boxes", "suspects" or "table: check"'
)
wide.add_argument("--scale", type=float, default=1, help="multiplies the sizes")
wide.add_argument("--rounds", type=int, default=3)
options = parser.parse_args()
names = options.names or ["mlp", "cnn"]
if unknown := set(names) - {"all", *MODULES}:
    parser.error(f"there is no benchmark {unknown.pop()}; see --help")
for name in MODULES if "all" in names else names:
    print(f"\n## {name}\n", flush=True)
    benchmark = getattr(importlib.import_module(f"benchmarks.{MODULES[name]}"), name)
    with tempfile.TemporaryDirectory() as folder:
        if name == "verdicts":
            benchmark(options.work or Path(folder), options.only, options.side, options.audit_only)
        elif name == "wide":
            benchmark(options.work or BUILD / "wide", options.rows, options.scale, options.rounds)
        else:
            benchmark(Path(folder))
