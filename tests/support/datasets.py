"""Writing Sources and Datasets into an estate."""

import textwrap

import pytest

ORDERS = "OrderNo int, Baker varchar(20), Tenant varchar(2), Changed datetime2(6)"
WINDOWED = """
    Natural key: OrderNo
    Increment filter: Changed >= {{DELTA_CUTOFF}}
"""


def source(estate, name, table, *keys):
    header = f"Source ID: {name}\nDescription: An example.\nFrom: {table}\n"
    estate.write(f"Warehouse/Mill/sources/{name}.yml", header + _lines(keys))


def dataset(estate, name, sources, *keys):
    header = f"Dataset ID: {name}\nDescription: An example.\nSources: [{sources}]\n"
    estate.write(f"Warehouse/Mill/datasets/{name}.yml", header + _lines(keys))


def reading(*engines):
    """Narrows the fixture `other`."""
    return pytest.mark.parametrize("other", engines, indirect=True)


def _lines(keys):
    return "".join(textwrap.dedent(each).strip() + "\n" for each in keys)


def ago(hours):
    return f"dateadd(minute, {-round(hours * 60)}, sysutcdatetime())"
