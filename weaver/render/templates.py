"""What the run page and the site share: their templates' settings, and how a status and a number look."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from weaver.basics.text import counted
from weaver.render.text import plain, shown

# Each status has a mark as well as a colour, for those who cannot tell the colours apart.
_LOOKS = {
    **dict.fromkeys(("succeeded", "passed", "fresh"), ("good", "✓")),
    **dict.fromkeys(("succeeded_with_rejects", "rejected", "stale"), ("warn", "!")),
    **dict.fromkeys(
        ("failed", "error", "invalid", "partially_succeeded", "tests_failed", "cancelled"), ("bad", "✗")
    ),
    "blocked": ("held", "■"),
    "running": ("live", "▶"),
}
VERBS = ("read", "inserted", "updated", "deleted", "rejected")


def templates() -> Environment:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: plain(value) if type(value) is str else value,
    )
    pages.filters |= {"shown": shown, "counted": counted, "duration": _duration}
    pages.filters["look"] = lambda status: _LOOKS.get(status, ("idle", "○"))
    pages.filters["number"] = lambda count: "" if count is None else f"{count:,}"
    return pages


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 60:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
