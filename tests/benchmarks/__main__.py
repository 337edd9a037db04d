import argparse
import importlib
import tempfile
from pathlib import Path

BENCHMARKS = {
    "speed": ["mlp", "cnn", "resnet", "recording", "footprint", "crowded"],
    "ablation": ["ablation", "precision"],
    "real_models": ["models", "news", "frozen"],
    "overheads": ["flush", "prefetch", "checkpoints", "ranks", "device", "plugin_build"],
    "from_python": ["recorder", "dataset"],
    "loading": ["jpeg", "csv", "text"],
    "labels": ["suspects", "curation", "scale"],
    "mistakes": ["mistakes", "leaks", "copies"],
    "detection": ["detector", "box_errors"],
    "serving": ["serve", "watched"],
}
MODULES = {name: module for module, names in BENCHMARKS.items() for name in names}

parser = argparse.ArgumentParser("./dev bench", description="Prints Markdown. With no names, it runs mlp and cnn.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"all, or any of: {', '.join(MODULES)}")
names = parser.parse_args().names or ["mlp", "cnn"]
if unknown := set(names) - {"all", *MODULES}:
    parser.error(f"there is no benchmark {unknown.pop()}; see --help")
for name in MODULES if "all" in names else names:
    print(f"\n## {name}\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        getattr(importlib.import_module(f"benchmarks.{MODULES[name]}"), name)(Path(folder))
