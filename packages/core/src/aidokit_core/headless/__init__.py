"""The `headless` protocol, with which an adapter runs its CLI non-interactively."""

from aidokit_core.headless.account_query import ask, call
from aidokit_core.headless.protocol import Account, HeadlessCli, Invocation, Job, Report

__all__ = ["Account", "HeadlessCli", "Invocation", "Job", "Report", "ask", "call"]
