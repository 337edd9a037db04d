"""Writes the forms of PNG, TIFF and BMP that Pillow cannot."""

import struct
import zlib

import numpy as np


def png_chunk(name, contents):
    return struct.pack(">I", len(contents)) + name + contents + struct.pack(">I", zlib.crc32(name + contents))


def deep_png(values):
    """`values` is [height, width, channels] of 16 bits."""
    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) + png_chunk(b"IDAT", rows) + png_chunk(b"IEND", b"")


def tiff(values, photometric, *, order="<", planar=False, tile=None, bits=None, tags=None):
    """`values` is [height, width, channels]. Strips have five rows. `bits` packs 16-bit values more tightly."""
    height, width, channels = values.shape
    rows, columns = (tile, tile) if tile else (5, width)

    def stored(block):
        if tile:
            block = np.pad(block, [(0, rows - block.shape[0]), (0, columns - block.shape[1]), (0, 0)])
        if not bits:
            return block.astype(block.dtype.newbyteorder(order)).tobytes()
        digits = (block.reshape(len(block), -1, 1) >> np.arange(bits)[::-1]) & 1
        return np.packbits(digits.reshape(len(block), -1), axis=1).tobytes()

    blocks = [
        stored(plane[top : top + rows, left : left + columns])
        for plane in (np.split(values, channels, 2) if planar else [values])
        for top in range(0, height, rows)
        for left in range(0, width, columns)
    ]
    sizes = [len(block) for block in blocks]
    offsets = np.cumsum([8, *sizes[:-1]]).tolist()
    fields = {256: [width], 257: [height], 258: [bits or 8 * values.itemsize] * channels, 259: [1], 262: [photometric]}
    fields |= {277: [channels], 284: [2 if planar else 1], 339: [1 + "uif".index(values.dtype.kind)] * channels}
    fields |= {322: [tile], 323: [tile], 324: offsets, 325: sizes} if tile else {273: offsets, 278: [rows], 279: sizes}
    body, entries = b"".join(blocks), b""
    for tag, numbers in sorted((fields | (tags or {})).items()):
        value = numbers[0] if len(numbers) == 1 else 8 + len(body)
        body += struct.pack(f"{order}{len(numbers)}I", *numbers)
        entries += struct.pack(f"{order}HHII", tag, 4, len(numbers), value)
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return start + body + struct.pack(f"{order}H", len(entries) // 12) + entries + bytes(4)


def modern_bmp(rgb, top_down):
    """32 bits with colour masks and the 124-byte header, as paint programs write it."""
    height, width, _ = rgb.shape
    bgra = np.dstack([rgb[..., ::-1], np.full((height, width), 255, "uint8")])
    header = struct.pack("<IiiHHI20x3I", 124, width, -height if top_down else height, 1, 32, 3, 0xFF0000, 0xFF00, 0xFF)
    pixels = (bgra if top_down else bgra[::-1]).tobytes()
    return b"BM" + struct.pack("<I4xI", 138 + len(pixels), 138) + header.ljust(124, b"\0") + pixels


def nibble_bmp(indices, palette):
    """Four bits for each pixel. `palette` is [16, 4] bytes."""
    height, width = indices.shape
    padded = np.pad(indices[::-1], [(0, 0), (0, -width % 8)])
    pixels = (16 * padded[:, ::2] + padded[:, 1::2]).tobytes()
    header = struct.pack("<IiiHH24x", 40, width, height, 1, 4)
    return b"BM" + struct.pack("<I4xI", 118 + len(pixels), 118) + header + palette.tobytes() + pixels
