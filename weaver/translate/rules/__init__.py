"""What each T-SQL operator and function means, as typed rules grouped by topic."""

from weaver.translate.rules import (  # noqa: F401 - importing a topic registers its rules
    aggregates,
    bits,
    dates,
    formats,
    json,
    logic,
    numbers,
    parsing,
    strings,
    system,
    zones,
)
