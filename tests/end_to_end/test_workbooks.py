"""Tables in Excel's workbooks."""

import datetime

import openpyxl
import pandas as pd
import pytest

from helpers.edits import curate
from helpers.program import run

ROWS = pd.DataFrame(
    {
        "id": [f"{i:03}" for i in range(6)],
        "share": [0.125, 1234.5, None, 0.5, 2.0, 3.0],
        "day": [datetime.date(2024, 1, 1 + i) for i in range(6)],
        "label": ["cat", "cat", "cat", "=dog", "=dog", "cat"],
    }
)


@pytest.fixture
def book(tmp_path):
    """As a person keeps it: with notes in another sheet, a title, a margin, formats, and a label merged over rows."""
    made = openpyxl.Workbook()
    made.active.append(["Counted by Ana"])
    sheet = made.create_sheet("Pets")
    sheet["B1"] = "Pets of 2024"
    for column, name in enumerate(ROWS, 2):
        sheet.cell(3, column, name).font = openpyxl.styles.Font(bold=True)
    for row, (number, share, day, label) in enumerate(ROWS.itertuples(index=False), 4):
        sheet.cell(row, 2, int(number)).number_format = "000"
        sheet.cell(row, 3, "#N/A" if pd.isna(share) else share).number_format = "0%"
        sheet.cell(row, 4, day)
        sheet.cell(row, 5, label).data_type = "s"
    sheet.merge_cells("E4:E6")
    sheet.auto_filter.ref = "B3:E9"
    made.save(tmp_path / "pets.xlsx")
    return made


def job_on(job, path, **options):
    return job(data={"train": {"plugin": "csv", "path": str(path), "id": "id", **options}})


def test_a_workbook_trains_as_its_csv_and_its_copy_has_only_the_edits(job, book, tmp_path):
    ROWS.to_csv(tmp_path / "pets.csv", index=False)
    done = job_on(job, tmp_path / "pets.xlsx").train()
    done.assert_same_as(job_on(job, tmp_path / "pets.csv").train())
    curate(done, "sample,action,value\n000,discard,\n002,relabel,=dog\n")
    run("export", done.out, "--dataset", tmp_path / "copy")
    before, after = (
        pd.read_excel(path / "pets.xlsx", "Pets", header=2, usecols="B:E") for path in (tmp_path, tmp_path / "copy")
    )
    wanted = before.assign(label=["cat", "cat", "=dog", "=dog", "=dog", "cat"])[1:].reset_index(drop=True)
    pd.testing.assert_frame_equal(after, wanted)
    copy = openpyxl.load_workbook(tmp_path / "copy/pets.xlsx")
    assert copy.sheetnames == book.sheetnames
    assert (copy["Pets"].auto_filter.ref, copy["Pets"]["B4"].number_format) == ("B3:E8", "000")


def test_a_discard_spares_what_lies_beside_the_table_and_formulas_without_results(job, book, tmp_path):
    sheet = book["Pets"]
    sheet["F6"], sheet["H4"], sheet["H5"] = "a remark on 002", "Legend", "cat = any cat"
    sheet.merge_cells("H5:I5")
    book["Sheet"]["A2"] = "=SUM(Pets!$C$4:C9)+Pets!C7+COUNTA(Pets!B:B,Pets!H5,C7)"
    book.save(tmp_path / "pets.xlsx")
    done = job_on(job, tmp_path / "pets.xlsx").train()
    curate(done, "sample,action,value\n000,discard,\n")
    assert "formulas" not in run("export", done.out, "--dataset", tmp_path / "copy").stderr
    copy = openpyxl.load_workbook(tmp_path / "copy/pets.xlsx")
    found = [copy["Pets"][place].value for place in ("B5", "F5", "H4", "H5")]
    assert found == [2, "a remark on 002", "Legend", "cat = any cat"]
    assert str(copy["Pets"].merged_cells) == "H5:I5"
    assert copy["Sheet"]["A2"].value == "=SUM(Pets!$C$4:C8)+Pets!C6+COUNTA(Pets!B:B,Pets!H5,C7)"


def test_what_a_workbook_leaves_open_is_asked(job, book, tmp_path):
    book.copy_worksheet(book["Pets"]).title = "Strays"
    book["Strays"]["F3"], book["Strays"]["F4"] = "twice", "=2*C4"
    book.save(path := tmp_path / "pets.xlsx")
    assert 'each of the sheets [Pets, Strays]; name one as "sheet"' in job_on(job, path).refusal()
    assert 'the formulas in the column "twice" have no results' in job_on(job, path, sheet="Strays").refusal()
    (tmp_path / "old.xls").write_bytes(b"\xd0\xcf\x11\xe0\0")
    assert "save it as .xlsx or CSV" in job_on(job, tmp_path / "old.xls").refusal()
