"""Model files and JSON values: what users store, in formats that later releases read."""
