"""Re-export `AidokitError` from the watchdog, so that both packages raise the same type."""

from aidokit_watchdog.errors import EXIT_STATUS, AidokitError
from aidokit_watchdog.errors import build_migration_required_error as build_migration_required_error
from aidokit_watchdog.errors import build_not_initialized_error as build_not_initialized_error

__all__ = ["EXIT_STATUS", "AidokitError"]
