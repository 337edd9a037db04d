"""What a release has frozen stays as it is, and covers all of its ABI."""

import hashlib
import re

import pytest

from helpers.program import ROOT

DIGESTS = {
    "abi/frozen": "fcb36232569382c8",
    "abi/frozen_seams": "da8247ea089b0b68",
    "abi/frozen_1_1": "e005d8f3684a514d",
    "fixtures/format_1": "a231b8214afef796",
    "fixtures/dates_format_1": "1a1b75612a554ad3",
    "fixtures/images_format_1": "6af7c7c2b463f1e7",
    "fixtures/release_1_1.tar.xz": "0731dc53fef5e2e9",
}


def digest_of(place):
    files = [place] if place.is_file() else sorted(path for path in place.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


@pytest.mark.parametrize("name", DIGESTS)
def test_a_frozen_file_has_not_changed(name):
    assert digest_of(ROOT / "tests" / name) == DIGESTS[name]


def headers_in(folder):
    return re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in folder.glob("*.h")), flags=re.DOTALL)


def test_every_field_and_constant_has_its_assertion_and_no_name_has_changed():
    headers, asserted = headers_in(ROOT / "plugin_api/sluice"), (ROOT / "tests/abi/layouts.c").read_text()
    wanted = [f"IS({name}," for name in re.findall(r"(SLUICE_\w+) (?:= |\d)", headers)]
    for struct, body in re.findall(r"struct (sluice_\w+) \{(.*?)\n\}", headers, re.DOTALL):
        for field in re.sub(r"union \{.*?\}", "", body, flags=re.DOTALL).split(";")[:-1]:
            name = (re.search(r"\(\*(\w+)\)", field) or re.search(r"(\w+)(\[.*\])?$", field))[1]
            wanted.append(f"GROWS({struct}," if name == "size" else f"AT({struct}, {name},")
    assert len(wanted) > 450
    versions = {"IS(SLUICE_ABI_MAJOR,", "IS(SLUICE_ABI_MINOR,", "IS(SLUICE_DATA_RULES,"}
    assert {start for start in wanted if start not in asserted} == versions
    names = re.compile(r'#define SLUICE_\w+ ".*"')
    assert set(names.findall(headers)) >= set(names.findall(headers_in(ROOT / "tests/abi/frozen_1_1/sluice")))
