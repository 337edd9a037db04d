"""Every format and depth of image, and what is said about those that are not used in full."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

from helpers.files import exif_with, photo, save
from helpers.image_files import deep_png, modern_bmp, nibble_bmp, png_chunk, tiff
from helpers.program import run, table

GREY, RGB, CMYK = 1, 2, 5


def encoded(image, form, **options):
    stream = io.BytesIO()
    image.save(stream, form, **options)
    return stream.getvalue()


@pytest.fixture
def folder(tmp_path):
    """Writes files into one class's folder, and returns the dataset."""

    def make(contents, root="images", **options):
        (tmp_path / root / "a").mkdir(parents=True, exist_ok=True)
        for name, data in contents.items():
            (tmp_path / root / "a" / name).write_bytes(data)
        return {"plugin": "image_folder", "path": str(tmp_path / root), **options}

    return make


def inputs(done, split="train"):
    rows = done.rows(split=split).query("epoch == 0")
    return {name.removeprefix("a/"): image.transpose(1, 2, 0) for name, image in zip(rows["sample"], rows.input)}


def witnessed(job, dataset, **data):
    return job(data={"train": dataset, **data}, signals=["witness"], epochs=1).train()


def test_tiff_bmp_gif_and_ppm_have_pillows_pixels(job, folder, random):
    image = photo(random, 21, 21)
    pixels = np.asarray(image)
    files = {f"{mode}.tif": encoded(image.convert(mode), "tiff") for mode in ("1", "L", "LA", "P", "RGBA", "CMYK")}
    files |= {f"{way}.tiff": encoded(image, "tiff", compression=way) for way in ("tiff_lzw", "packbits", "jpeg")}
    files |= {f"{mode}.bmp": encoded(image.convert(mode), "bmp") for mode in ("1", "L", "P", "RGB", "RGBA")}
    files |= {f"{laced}.gif": encoded(image.quantize(40), "gif", interlace=laced) for laced in (False, True)}
    files |= {f"modern {down}.bmp": modern_bmp(pixels, down) for down in (False, True)}
    files |= {
        "fax.tif": encoded(image.convert("1"), "tiff", compression="group4"),
        "16 colours.bmp": nibble_bmp(pixels[..., 0] >> 4, random.integers(0, 256, (16, 4), "uint8")),
        "big.tif": encoded(image, "tiff", big_tiff=True),
        "tiles.tif": tiff(pixels, RGB, tile=16),
        "planes.tif": tiff(pixels, RGB, planar=True),
        "white is zero.tif": tiff(pixels[..., :1], 0),
        "grey.pgm": encoded(image.convert("L"), "ppm"),
        "colour.ppm": encoded(image, "ppm"),
        "text.pnm": b"P2\n# a comment\n21 21\n255\n" + " ".join(map(str, pixels[..., 0].ravel())).encode() + b"\n",
        "no extension": encoded(image, "bmp"),
    }
    expected = {name: Image.open(io.BytesIO(data)).convert("RGB") for name, data in files.items()}
    for orientation in range(1, 9):
        exif = exif_with(orientation)
        for mode in ("RGB", "P"):
            name, stored = f"turned {orientation} {mode}", image.convert(mode)
            plain = encoded(stored, "png")
            files[f"{name}.tif"] = encoded(stored, "tiff", tiffinfo={0x112: orientation})
            files[f"{name}.png"] = plain[:-12] + png_chunk(b"eXIf", exif.tobytes()[6:]) + plain[-12:]
            upright = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(stored, "png", exif=exif))))
            expected[f"{name}.tif"] = expected[f"{name}.png"] = upright.convert("RGB")
    done = witnessed(job, folder(files))
    assert "warning" not in done.log
    seen = inputs(done)
    assert sorted(seen) == sorted(files)
    for name, values in seen.items():
        np.testing.assert_array_equal(np.rint(255 * values), expected[name], err_msg=name)


def test_every_bit_of_deep_images_arrives_also_beside_shallow_ones(job, folder, random):
    deep = random.integers(0, 65536, (19, 18, 4), "uint16")
    rgb, grey, twelve = deep[..., :3], deep[..., :1], deep[..., :1] >> 4
    real, small, inks = random.normal(0, 300, (19, 18, 1)), (rgb >> 8).astype("uint8"), 1 - deep / 65535
    cases = {
        "0 bytes.png": (encoded(Image.fromarray(small), "png"), small / 255),
        "grey.png": (deep_png(twelve), twelve / 65535),
        "colour.png": (deep_png(rgb), rgb / 65535),
        "alpha.png": (deep_png(deep), (rgb / 65535 * (1 - inks[..., 3:])) + inks[..., 3:]),
        "lzw.tif": (encoded(Image.fromarray(grey[..., 0]), "tiff", compression="tiff_lzw"), grey / 65535),
        "big-endian.tif": (tiff(rgb, RGB, order=">"), rgb / 65535),
        "tiled planes.tif": (tiff(rgb, RGB, planar=True, tile=16), rgb / 65535),
        "packed.tif": (tiff(twelve, GREY, bits=12), twelve / 4095),
        "signed.tif": (tiff(grey.astype("int16"), GREY), grey.astype("int16") / 65535),
        "counts.tif": (tiff(grey.astype("int32"), GREY), grey),
        "inks.tif": (tiff(deep, CMYK), inks[..., :3] * inks[..., 3:]),
        "float.tif": (tiff(real.astype("float32"), GREY), real),
        "double.tif": (tiff(real, GREY), real),
        "grey.pgm": (b"P5 18 19 65535\n" + grey.astype(">u2").tobytes(), grey / 65535),
        "colour.ppm": (b"P6\n18 19\n65535\n" + rgb.astype(">u2").tobytes(), rgb / 65535),
    }
    seen = inputs(witnessed(job, folder({name: data for name, (data, _) in cases.items()}, background="white")))
    for name, (_, values) in cases.items():
        np.testing.assert_allclose(seen[name], np.broadcast_to(values, rgb.shape), rtol=2e-7, atol=2e-7, err_msg=name)


def test_grey_size_and_transforms_keep_the_depth(job, folder, random):
    values = random.integers(0, 200, (24, 24, 1), "uint16")  # all within the lowest byte
    transforms = [
        {"plugin": "resize", "size": [8, 8]},
        {"plugin": "crop", "size": [6, 6], "random": False},
        {"plugin": "flip", "horizontal": 1},
        {"plugin": "normalize", "mean": [0], "std": [1 / 65535]},
    ]
    dataset = folder({"0.png": deep_png(values.repeat(3, 2))}, grey=True, size=[12, 12], cache_mb=1)
    image = Image.fromarray(values[..., 0].astype("float32"))
    expected = np.asarray(image.resize((12, 12), Image.BILINEAR).resize((8, 8), Image.BILINEAR))[1:7, 6:0:-1]
    seen = inputs(witnessed(job, dataset, transforms=transforms))
    np.testing.assert_allclose(seen["0.png"][..., 0], expected, rtol=1e-5)


def test_other_datasets_take_the_training_sets_depth_or_are_refused_with_advice_that_works(job, folder, random):
    values = random.integers(0, 65536, (4, 4, 3), "uint16")
    upper = (values >> 8).astype("uint8")
    deep = folder({"0.png": deep_png(values)}, "deep")
    shallow = folder({"0.png": encoded(Image.fromarray(upper), "png")}, "shallow")
    done = witnessed(job, deep, val=shallow)
    np.testing.assert_allclose(inputs(done, "val")["0.png"], upper / 255, rtol=2e-7)
    assert len(table("predict", done.out, shallow["path"], "--trust")) == 1

    refusal = job(data={"train": shallow, "val": deep}).refusal()
    assert "deep/a/0.png: it has more than 8 bits" in refusal
    assert '"depth": "float32" in data.train' in refusal and '"depth": "uint8" in this dataset' in refusal
    kept = witnessed(job, shallow | {"depth": "float32"}, val=deep)
    np.testing.assert_allclose(inputs(kept, "val")["0.png"], values / 65535, rtol=2e-7)
    dropped = witnessed(job, shallow, val=deep | {"depth": "uint8"})
    np.testing.assert_allclose(inputs(dropped, "val")["0.png"], upper / 255, rtol=2e-7)


def test_transparent_drawings_stay_visible_in_every_format(job, folder):
    files, expected = {}, {}
    for inks, ground in {(0, 0): 255, (255, 255): 0, (0, 255): 128, (120, 120): 255}.items():
        drawing = np.zeros((8, 8, 4), "uint8")
        drawing[1:3], drawing[5:7] = ([ink, ink, ink, 255] for ink in inks)
        for mode, form in [
            ("LA", "png"),
            ("LA", "tiff"),
            *(("RGBA", f) for f in ("png", "tiff", "webp", "bmp", "gif")),
        ]:
            name = f"{inks} {mode}.{form}"
            files[name] = encoded(Image.fromarray(drawing).convert(mode), form, lossless=True)
            expected[name] = np.where(drawing[..., 3:], drawing[..., :3], ground)
    for name, (data, shown) in {
        "faint.png": (encoded(Image.new("RGBA", (8, 8), (0, 100, 200, 51)), "png"), (204, 224, 244)),
        "premultiplied.tif": (
            tiff(np.full((8, 8, 4), (0, 20, 40, 51), "uint8"), RGB, tags={338: [1]}),
            (204, 224, 244),
        ),
        "blank.png": (encoded(Image.new("RGBA", (8, 8)), "png"), 255),
        "unused alpha.png": (encoded(Image.new("RGBA", (8, 8), (9, 8, 7, 0)), "png"), (9, 8, 7)),
    }.items():
        files[name], expected[name] = data, np.full((8, 8, 3), shown)
    done = witnessed(job, folder(files))
    assert "warning" not in done.log
    for name, values in inputs(done).items():
        np.testing.assert_array_equal(np.rint(255 * values), expected.pop(name), err_msg=name)
    assert not expected


def test_a_run_that_learnt_the_colours_under_transparency_is_told_how_to_go_on(job, folder):
    dataset = folder({"0.png": encoded(Image.new("RGBA", (8, 8), (0, 0, 0, 51)), "png")})
    done = job(data={"train": dataset}).train()
    done.train("--resume", "--set", "epochs=3", "--set", "data.train.extra=drop")
    stored = json.loads((done.out / "data.json").read_text())
    (done.out / "data.json").write_text(json.dumps(stored | {"fitted": ""}))
    assert '"background": "none"' in run("predict", done.out, dataset["path"], status=2).stderr
    assert len(table("predict", done.out, dataset["path"], "--set", "background=none")) == 1
    assert "transparent" not in run("report", done.out).stderr


def test_further_pages_frames_and_channels_are_dropped_only_when_asked(job, folder, random):
    first, second = (photo(random, 8, 8).quantize(8).convert("RGB") for _ in range(2))
    files = {
        f"0.{form}": encoded(first, form, save_all=True, append_images=[second]) for form in ("tiff", "gif", "png")
    }
    files["infrared.tif"] = tiff(np.dstack([first, second.convert("L")]), RGB, tags={338: [0]})
    for name, reason in {"0.tiff": "several pages", "0.gif": "animations", "infrared.tif": "not a colour"}.items():
        refusal = job(data={"train": folder({name: files[name]}, name)}).refusal()
        assert reason in refusal and '"extra": "drop"' in refusal
    seen = inputs(witnessed(job, folder(files, extra="drop")))
    np.testing.assert_array_equal(np.rint(255 * np.stack([seen[name] for name in files])), [first] * 4)
    stray = {"0.gif": files["0.gif"], "1.png": encoded(first, "png")}
    assert "0.gif: is an animation" in witnessed(job, folder(stray, "stray")).log


def test_images_in_other_formats_are_unreadable_samples_unless_they_have_a_copy(job, folder, random):
    image, dicom = encoded(photo(random, 8, 8), "png"), bytes(128) + b"DICM"
    files = {"0.png": image, "0.dcm": dicom, ".1.png": image, "2.DCM": dicom, "IM0001": dicom, "notes.txt": b""}
    files |= {"3.heic": b"\0\0\0\x18ftypheic", "4.nef": encoded(photo(random, 8, 8), "tiff"), "logo.svg": b""}
    done = witnessed(job, folder(files), unreadable="skip", max_unreadable=1)
    assert set(pd.read_csv(done.out / "skipped.csv")["sample"]) == {"a/2.DCM", "a/IM0001", "a/3.heic", "a/4.nef"}
    assert "has images in formats that Sluice does not read: 1 .dcm, 1 .heic, 1 .nef" in done.log
    assert "hidden images: 1 .png" in done.log
    assert "1 .svg, 1 .txt" in done.log


def test_each_unusable_file_has_its_own_reason(job, folder, random):
    image = photo(random, 40, 40)
    pixels = np.asarray(image)
    bmp = encoded(image.convert("P"), "bmp")
    holed = np.zeros((4, 4, 1), "float32")
    holed[2, 3] = np.nan
    cases = {
        f"cut.{form}": (encoded(image, form)[:-200], f"damaged {form.upper()}")
        for form in ("tiff", "gif", "bmp", "ppm")
    } | {
        "huge.tif": (tiff(pixels, RGB, tags={256: [60000], 257: [60000], 278: [60000]}), "60000x60000 pixels"),
        "huge.pgm": (b"P5 60000 60000 255\n0", "60000x60000 pixels"),
        "nan.tif": (tiff(holed, GREY), "x 3, y 2 is nan"),
        "bands.tif": (tiff(pixels.repeat(2, 2), GREY), "6 channels"),
        "rle.bmp": (bmp[:30] + b"\1" + bmp[31:], "compressed BMP"),
        "phone.jpg": (b"\0\0\0\x18ftypheic", "format HEIC"),
    }
    files = {name: data for name, (data, _) in cases.items()} | {"good.png": encoded(image, "png")}
    done = witnessed(job, folder(files, size=[8, 8]), unreadable="skip", max_unreadable=1)
    reasons = pd.read_csv(done.out / "skipped.csv", index_col="sample").reason
    for name, (_, reason) in cases.items():
        assert reason in reasons[f"a/{name}"]


def test_a_few_deep_files_among_many_photos_are_found_before_training(job, tmp_path, random):
    image = photo(random, 4, 4)
    for number in range(600):
        save(image, tmp_path / f"images/a/{number}.png")
    (tmp_path / "images/a/300.tif").write_bytes(tiff(np.full((4, 4, 1), 1000, "uint16"), GREY))
    done = witnessed(job, {"plugin": "image_folder", "path": str(tmp_path / "images")}, batch_size=200)
    assert inputs(done)["300.tif"] == pytest.approx(1000 / 65535)
