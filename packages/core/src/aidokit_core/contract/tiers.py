"""Tiers and conformance levels. `aidokit --help` imports this, so it must not import pydantic."""

from typing import Final, Literal

ConformanceLevel = Literal["minimum", "standard", "strict"]
"""How much of the workflow an adapter supports and enforces."""
Tier = Literal["starter", "standard", "strict"]
"""How much of the kit a project installs."""

TIER_LEVELS: Final[dict[Tier, ConformanceLevel]] = {
    "starter": "minimum",
    "standard": "standard",
    "strict": "strict",
}
"""The conformance level that each tier requires of an adapter."""
