"""Export as an Excel workbook with formulas."""
