"""The wheel's requirements. LibTorch's C++ interface differs between minor versions, so the wheel needs the one that it
is built with."""

from collections.abc import Mapping
from importlib.metadata import version


def dynamic_metadata(settings: Mapping[str, object], project: Mapping[str, object]) -> dict[str, list[str]]:
    major, minor = version("torch").split(".")[:2]
    return {"dependencies": [f"torch=={major}.{minor}.*", "h5py", "numpy", "pandas"]}
