"""Reading Excel and OpenDocument workbooks."""
