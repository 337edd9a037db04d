"""The Python side of the `pretrained` model plugin, which runs it as a program. docs/pretrained.md is the manual."""
