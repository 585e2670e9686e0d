"""Log records: one JSON object each, so that a query can filter on workflow and node."""

import json
import logging

from weaver.basics.redaction import redact

logger = logging.getLogger("weaver")
logger.addHandler(logging.NullHandler())


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    if logger.isEnabledFor(level):
        fields = {name: redact(value) if isinstance(value, str) else value for name, value in fields.items()}
        attributes = {name: value for name, value in fields.items() if name in ("workflow", "node")}
        logger.log(level, json.dumps({"event": event, **fields}, default=str), extra=attributes)
