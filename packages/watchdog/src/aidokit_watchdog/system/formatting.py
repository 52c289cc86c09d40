"""Format values for messages."""

from __future__ import annotations

MAX_LISTED_ITEMS = 8


def format_truncated_list(items: list[str], max_items: int = MAX_LISTED_ITEMS) -> str:
    """Join the first `max_items` of `items` with commas, and append the count of omitted items."""
    omitted_count = len(items) - max_items
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(items[:max_items]) + suffix
