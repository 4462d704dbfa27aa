"""However a photo arrives, the answer is the clean photo's."""

import base64
import io
import json
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from fer_models.errors import InputError
from fer_models.faces.read import read_draft, read_image
from tests.material import busts, encoded


def same_answer(found, clean, within=0.03):
    assert [face.label for face in found] == [face.label for face in clean] == ["happy"]
    assert found[0].probabilities == pytest.approx(clean[0].probabilities, abs=within)
    assert found[0].box == pytest.approx(clean[0].box, abs=6)


@pytest.fixture(scope="module")
def clean(recognizer, smile):
    return recognizer.predict(smile)


def grey(rgb):
    return np.asarray(Image.fromarray(rgb).convert("L"))


EXACT = {
    "bytes": lambda rgb: encoded(Image.fromarray(rgb), "PNG"),
    "file object": lambda rgb: io.BytesIO(encoded(Image.fromarray(rgb), "PNG")),
    "data uri": lambda rgb: "data:image/png;base64," + base64.b64encode(encoded(Image.fromarray(rgb), "PNG")).decode(),
    "pillow": Image.fromarray,
    "strided": lambda rgb: np.repeat(rgb, 2, axis=1)[:, ::2],
    "reversed view": lambda rgb: rgb[..., ::-1].copy()[..., ::-1],
    "fortran order": np.asfortranarray,
    "float 0..1": lambda rgb: rgb / 255,
    "float 0..255": lambda rgb: rgb.astype(np.float32),
    "int64": lambda rgb: rgb.astype(np.int64),
    "uint16": lambda rgb: rgb.astype(np.uint16) * 257,
    "rgba array": lambda rgb: np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)]),
    "rgba file": lambda rgb: encoded(Image.fromarray(rgb).convert("RGBA"), "PNG"),
    "16-bit colour": lambda rgb: cv2.imencode(".png", rgb[..., ::-1].astype(np.uint16) * 257)[1].tobytes(),
    "cmyk tiff": lambda rgb: encoded(Image.fromarray(rgb).convert("CMYK"), "TIFF"),
}
LOSSY = {
    "grey array": grey,
    "grey file": lambda rgb: encoded(Image.fromarray(grey(rgb)), "PNG"),
    "16-bit grey": lambda rgb: encoded(Image.fromarray(grey(rgb).astype(np.uint16) * 257), "PNG"),
    "palette": lambda rgb: encoded(Image.fromarray(rgb).quantize(), "PNG"),
    "cmyk jpeg": lambda rgb: encoded(Image.fromarray(rgb).convert("CMYK"), "JPEG", quality=95),
    "heic": lambda rgb: encoded(Image.fromarray(rgb), "HEIF", quality=90),
}


@pytest.mark.parametrize("form", EXACT)
def test_lossless_forms_give_the_same_result(recognizer, smile, clean, form):
    assert recognizer.predict(EXACT[form](smile)) == clean


@pytest.mark.parametrize("form", LOSSY)
def test_lossy_forms_give_the_same_answer(recognizer, smile, clean, form):
    same_answer(recognizer.predict(LOSSY[form](smile)), clean)


@pytest.mark.parametrize("name", ["webp.jpg", "café é.png", "웃는 얼굴.png", "no ending"])
def test_file_names_do_not_matter(recognizer, smile, clean, tmp_path, name):
    (tmp_path / name).write_bytes(encoded(Image.fromarray(smile), "WEBP", lossless=True, method=0))
    assert recognizer.predict(tmp_path / name) == recognizer.predict(str(tmp_path / name)) == clean


# How a camera would have stored the upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.transpose(1, 0, 2),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).transpose(1, 0, 2),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation(recognizer, smile, clean, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(STORED[orientation](smile[:288, :384]))
    content = encoded(stored, kind, exif=exif.tobytes(), **({"quality": 90} if kind != "TIFF" else {}))
    same_answer(recognizer.predict(content), clean)
    assert np.array_equal(read_image(Image.open(io.BytesIO(content))), read_image(content))


def test_hidden_pixels_stay_hidden(recognizer, smile):
    assert recognizer.predict(np.dstack([smile, np.zeros(smile.shape[:2], np.uint8)])) == []


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("ending", [".tiff", ".png"])
def test_fewer_than_16_bits_in_a_16_bit_file(smile, bits, ending):
    deep = (smile * ((2**bits - 1) / 255)).round().astype(np.uint16)
    assert np.array_equal(read_image(cv2.imencode(ending, deep[..., ::-1])[1].tobytes()), smile)
    assert np.array_equal(read_image(cv2.imencode(ending, deep[..., 0])[1].tobytes())[..., 0], smile[..., 0])


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_needs_no_end_marker_but_all_of_its_pixels(smile, options):
    content = encoded(Image.fromarray(smile), "JPEG", **options)
    for cut in (1, 2):
        assert np.array_equal(read_image(content[:-cut]), read_image(content))
        assert read_draft(content[:-cut], 100).in_full().size == smile.shape[1::-1]
    for length in (len(content) - 40, len(content) // 2, content.rfind(b"\xff\xd3") % (len(content) - 99)):
        with pytest.raises(InputError, match="truncated"):
            read_image(content[:length])


def test_a_file_object_is_read_from_its_start_and_left_open(smile, tmp_path):
    Image.fromarray(smile).save(file := io.BytesIO(), "PNG")
    assert np.array_equal(read_image(file), smile) and np.array_equal(read_image(file), smile)
    (tmp_path / "a.png").write_bytes(file.getvalue())
    with (tmp_path / "a.png").open() as text, pytest.raises(InputError, match=r"a\.png is open as text"):
        read_image(text)


@pytest.mark.parametrize("text", ["data:image/png;base64,QUJD" + "A" * 9000, "data:;base64,A", "QUJD" * 9000, "a\0"])
def test_an_error_does_not_repeat_a_long_string(text):
    with pytest.raises(InputError) as error:
        read_image(text)
    assert len(str(error.value)) < 200


def test_a_raw_photo_s_preview_is_not_taken_for_the_photo(smile):
    with pytest.raises(InputError, match="raw file"):
        read_image(encoded(Image.fromarray(smile), "TIFF", tiffinfo={254: 1, 330: 8}))


def claims_size(side):
    png = bytearray(encoded(Image.new("L", (1, 1)), "PNG"))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return bytes(png)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda rgb: encoded(Image.fromarray(rgb), "JPEG")[:9000], "truncated"),
        (lambda rgb: encoded(Image.fromarray(rgb), "PNG")[:9000], "truncated"),
        (lambda rgb: b"not a picture", "not an image"),
        (lambda rgb: b"", "not an image"),
        (lambda rgb: claims_size(10_000), "80 megapixels"),
        (lambda rgb: claims_size(60_000), "80 megapixels"),
        (None, "No such file"),
    ],
)
def test_errors_name_the_file_and_the_cause(smile, tmp_path, make, cause):
    if make:
        (tmp_path / "bad.jpg").write_bytes(make(smile))
    with pytest.raises(InputError, match=rf"bad\.jpg.*{cause}"):
        read_image(tmp_path / "bad.jpg")


@pytest.mark.parametrize(
    "value", [np.zeros((3, 64, 64)), np.zeros((0, 5, 3)), np.full((9, 9), np.nan), np.full((9, 9), -2.0), None, 7]
)
def test_what_is_no_picture_is_refused(value):
    with pytest.raises(InputError):
        read_image(value)


def test_results_are_plain_python(clean):
    (face,) = json.loads(json.dumps(clean))
    assert list(face) == ["label", "probabilities", "box", "landmarks", "score", "pose", "uncertain"]
    assert {type(value) for value in clean[0].box} == {int}
    assert sum(face["probabilities"].values()) == pytest.approx(1, abs=1e-5)


seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
pictures = arrays(np.uint8, st.tuples(st.integers(1, 12), st.integers(1, 12), st.just(3)))


@seeded
@given(pictures, st.sampled_from(["PNG", "TIFF", "WEBP"]), st.integers(1, 8))
def test_any_picture_comes_back_upright_from_any_orientation(upright, kind, orientation):
    """EXIF's eight orientations, written out from the standard as where the stored rows and columns start."""
    turned = upright.transpose(1, 0, 2)
    stored = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    stored += [turned, turned[::-1], turned[::-1, ::-1], turned[:, ::-1]]
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(Image.fromarray(stored[orientation - 1]), kind, exif=exif, lossless=True)
    assert np.array_equal(read_image(content), upright)


@seeded
@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 100), st.sampled_from([1, 3, 6, 8]))
def test_a_draft_is_the_picture_divided_by_its_scale(width, height, long_side, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    draft = read_draft(encoded(Image.new("RGB", (width, height)), "JPEG", exif=exif), long_side)
    assert draft.size == draft.in_full().rgb.shape[1::-1] == ((height, width) if orientation > 4 else (width, height))
    assert draft.rgb.shape[1::-1] == tuple(-(-side // draft.scale) for side in draft.size)
    assert max(draft.rgb.shape[:2]) >= min(long_side, max(width, height))


@pytest.mark.filterwarnings("ignore")
@settings(seeded, max_examples=600)
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000"]),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=6),
    st.none() | st.integers(0, 900),
)
def test_a_damaged_file_gives_a_picture_or_a_clear_error(kind, changes, length):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "maker"
    content = bytearray(encoded(Image.fromarray(busts(16)[0]), kind, exif=exif))
    for place, value in changes:
        content[place % len(content)] = value
    try:
        rgb = read_image(content[:length], max_pixels=10**6)
    except InputError as error:
        assert str(error).startswith("The image")
    else:
        assert rgb.dtype == np.uint8 and rgb.shape[2:] == (3,) and rgb.flags.c_contiguous
