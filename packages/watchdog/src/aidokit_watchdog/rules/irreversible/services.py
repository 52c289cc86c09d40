"""Command patterns for queues, key-value stores, schedulers and HTTP clients."""

# ruff: noqa: E501
from __future__ import annotations

from aidokit_watchdog.rules.irreversible.matcher import CommandPattern
from aidokit_watchdog.shell.evaluate.invocation import Invocation

_DELETE_DATA_EFFECT = "deletes a service's data"
_LOCALHOST_PATTERNS = (
    "localhost* 127.0.0.1* 0.0.0.0* :* http*localhost* http*127.0.0.1* http*0.0.0.0*"
)


def _detect_existing_resource_deletion(invocation: Invocation) -> str | None:
    """Return None if `invocation` deletes a resource that the command line created, else "".

    In such a smoke test, the URL ends in an id from the response to a POST.
    """
    last_segments = [word.rpartition("/")[2] for word in invocation.words if "/" in word]
    return (
        None
        if any(
            "POST" in source.argv
            for source in invocation.find_upstream_invocations([*last_segments])
        )
        else ""
    )


# fmt: off
COMMAND_PATTERNS = [
    CommandPattern("curl http xh", "", "deletes something on another machine", required="DELETE -XDELETE", exempting=_LOCALHOST_PATTERNS, statement_finder=_detect_existing_resource_deletion),
    CommandPattern("curl", "", _DELETE_DATA_EFFECT, required="*:9200/* *:6333/collections/*", exempting="*/_doc/* */_search/* */_pit", exempts_test_data=True),
    CommandPattern("kafka-topics kafka-topics.sh", "", _DELETE_DATA_EFFECT, required="--delete", exempts_test_data=True),
    CommandPattern("rabbitmqctl", "reset|force_reset|purge_queue|delete_queue|delete_vhost", _DELETE_DATA_EFFECT, exempts_test_data=True),
    CommandPattern("etcdctl", "del", _DELETE_DATA_EFFECT, required="--prefix --from-key"),
    CommandPattern("consul", "kv delete", _DELETE_DATA_EFFECT, required="-recurse"),
    CommandPattern("influx velero argocd", "... delete", _DELETE_DATA_EFFECT),
    CommandPattern("vault", "kv|secrets destroy|disable", _DELETE_DATA_EFFECT),
    CommandPattern("vault", "kv metadata delete", _DELETE_DATA_EFFECT),
    CommandPattern("mc", "rm|rb", _DELETE_DATA_EFFECT),
    CommandPattern("nomad", "... stop", _DELETE_DATA_EFFECT, required="-purge"),
    CommandPattern("flux", "uninstall|delete", "deletes resources from a cluster"),
    CommandPattern("zfs zpool", "destroy", "deletes a volume", exempting="-n"),
    CommandPattern("lvremove", "*", "deletes a volume"),
    CommandPattern("crontab", "", "deletes every scheduled job", required="-r"),
]
