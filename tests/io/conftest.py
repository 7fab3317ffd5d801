import openpyxl
import pytest


@pytest.fixture
def save_workbook(tmp_path):
    def save(merged=(), cells=(), **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(list(row))
        for area in merged:
            sheet.merge_cells(area)
        for address in cells:
            sheet[address] = 1
        workbook.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return save
