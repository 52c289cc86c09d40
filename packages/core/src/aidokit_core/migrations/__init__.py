"""Migrate a project from an older layout to the current one, with one step per contract version."""

from aidokit_core.migrations.chain import migrate
from aidokit_core.migrations.layout import LegacyLayout

__all__ = ["LegacyLayout", "migrate"]
