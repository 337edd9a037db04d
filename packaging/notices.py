"""Gathers the licences of the libraries that go into the wheel: python notices.py FOLDER PACKAGE...

It reads the conda environment that it runs in, and follows the packages' dependencies.
"""

import json
import shutil
import sys
from pathlib import Path


def main(folder: str, *wanted: str) -> None:
    records = [json.loads(path.read_text()) for path in Path(sys.prefix, "conda-meta").glob("*.json")]
    installed = {record["name"]: record for record in records}
    waiting, lines = list(wanted), set()
    while waiting:
        if record := installed.pop(waiting.pop(), None):
            waiting += [dependency.split()[0] for dependency in record["depends"]]
            lines.add(f"{record['name']} {record['version']}: {record.get('license', '')}\n")
            texts = Path(record.get("extracted_package_dir") or record["link"]["source"], "info/licenses")
            if texts.is_dir():
                shutil.copytree(texts, Path(folder, record["name"]), dirs_exist_ok=True)
    Path(folder, "LIST").write_text("".join(sorted(lines)))


if __name__ == "__main__":
    main(*sys.argv[1:])
