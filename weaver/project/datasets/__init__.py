"""Reading Sources and Datasets, which describe a table with no SQL."""
