"""The command line: argument parsing, output files, and all printing."""
