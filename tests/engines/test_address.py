import pytest

from weaver.engines.address import Address
from weaver.errors import ConfigError


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("", (None, None, "", None, None, {})),
        (
            "db.example:1433/Mill?Encrypt=no&A+B=c",
            (None, None, "db.example", "1433", "Mill", {"Encrypt": "no", "A B": "c"}),
        ),
        ("ann@[::1]:5432", ("ann", None, "[::1]", "5432", None, {})),
        ("ann:Zq@7;}/?#:x@host", ("ann", "Zq@7;}/?#:x", "host", None, None, {})),
        ("ann:9173?xq@host?", ("ann", "9173?xq", "host", None, None, {})),
        ("ann@corp:Zq%4025%25@host/A%20B", ("ann@corp", "Zq@25%", "host", None, "A B", {})),
        ("host:1433?UID=ann@corp.example", (None, None, "host", "1433", None, {"UID": "ann@corp.example"})),
    ],
)
def test_a_url_is_read_as_people_paste_it(rest, expected):
    assert tuple(Address.parse(f"sqlserver://{rest}")) == expected


def test_neither_an_address_nor_its_refusal_shows_the_password():
    assert repr(Address.parse("sqlserver://ann:Zq-81-xv@host:1433")) == "host:1433"
    with pytest.raises(ConfigError, match="Write sqlserver://USER:PASSWORD@HOST:PORT") as raised:
        Address.parse("sqlserver://ann:Zq-81-xv@host:port")
    assert "Zq" not in str(raised.value)
