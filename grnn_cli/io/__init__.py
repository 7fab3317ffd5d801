"""Reading delimited text, workbooks, MATLAB files and ARFF into a `Table`."""
