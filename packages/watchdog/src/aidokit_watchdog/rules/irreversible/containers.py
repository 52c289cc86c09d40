"""Command patterns for containers, volumes and clusters."""

# ruff: noqa: E501
from __future__ import annotations

from aidokit_watchdog.rules.file_changes import split_name_words
from aidokit_watchdog.rules.irreversible.matcher import CommandPattern, has_test_keywords
from aidokit_watchdog.shell.evaluate.invocation import Invocation

_DOCKER_PROGRAMS = "docker podman nerdctl"
_DELETE_VOLUMES_EFFECT = "deletes volumes, with the data in them"
_DELETE_RESOURCES_EFFECT = "deletes resources from a cluster"
_LOCAL_CLUSTER_CONTEXTS = "kind-* k3d-* minikube docker-desktop --context=kind-* --context=minikube"
# A controller recreates these resources, and they store no data.
_EPHEMERAL_RESOURCES = "pod pods po pod/* pods/* po/* job jobs job/* replicaset rs"
_BUILD_VOLUME_KEYWORDS = {"modules", "cache", "venv"}


def _find_data_volume(invocation: Invocation) -> str | None:
    """Return the first volume in `invocation` that is not for tests or build output, or None."""
    volume_names = [
        word for word in invocation.argv[invocation.argv.index("volume") + 2 :] if word[:1] != "-"
    ]
    volumes = ((name, split_name_words(name)) for name in volume_names)
    return next(
        (
            name
            for name, words in volumes
            if not (has_test_keywords(words) or words & _BUILD_VOLUME_KEYWORDS)
        ),
        None,
    )


# fmt: off
COMMAND_PATTERNS = [
    CommandPattern(_DOCKER_PROGRAMS, "compose down", _DELETE_VOLUMES_EFFECT, required="-v --volumes --volume", exempts_test_data=True),
    CommandPattern("docker-compose podman-compose sail", "down", _DELETE_VOLUMES_EFFECT, required="-v --volumes --volume", exempts_test_data=True),
    CommandPattern(_DOCKER_PROGRAMS, "volume rm|remove", _DELETE_VOLUMES_EFFECT, statement_finder=_find_data_volume),
    CommandPattern(_DOCKER_PROGRAMS, "volume prune", _DELETE_VOLUMES_EFFECT, exempts_test_data=True),
    CommandPattern("ddev", "delete|stop", _DELETE_VOLUMES_EFFECT, required="-O --omit-snapshot"),
    CommandPattern(f"{_DOCKER_PROGRAMS} docker-compose", "... rm *db*|*postgres*|*sql*|*mongo*|*redis*", _DELETE_VOLUMES_EFFECT, required="-v --volumes", exempts_test_data=True),
    CommandPattern(_DOCKER_PROGRAMS, "system prune", _DELETE_VOLUMES_EFFECT, required="--volumes"),
    CommandPattern("podman", "system|machine reset|rm", _DELETE_VOLUMES_EFFECT),
    CommandPattern("colima minikube vagrant", "delete|destroy", "deletes a virtual machine, with the data in it"),
    CommandPattern("kind", "delete cluster|clusters", "deletes a cluster", exempts_test_data=True),
    CommandPattern("k3d", "cluster delete", "deletes a cluster", exempts_test_data=True),

    CommandPattern("kubectl oc", "delete", _DELETE_RESOURCES_EFFECT, required="--all --all-namespaces -A", exempting=_LOCAL_CLUSTER_CONTEXTS),
    CommandPattern("kubectl oc", "delete", _DELETE_RESOURCES_EFFECT, exempting=f"{_EPHEMERAL_RESOURCES} {_LOCAL_CLUSTER_CONTEXTS}"),
    CommandPattern("kubectl oc", "apply", _DELETE_RESOURCES_EFFECT, required="--prune", exempting=_LOCAL_CLUSTER_CONTEXTS),
    CommandPattern("kubectl oc", "replace", _DELETE_RESOURCES_EFFECT, required="--force", exempting=_LOCAL_CLUSTER_CONTEXTS),
    CommandPattern("kubectl oc", "drain", "evicts every pod from a node", exempting=_LOCAL_CLUSTER_CONTEXTS),
    CommandPattern("oc", "delete-project", _DELETE_RESOURCES_EFFECT),
    CommandPattern("helm", "uninstall|delete|del|un", _DELETE_RESOURCES_EFFECT, exempting=_LOCAL_CLUSTER_CONTEXTS),
    CommandPattern("helm", "push", "publishes a chart", exempting="oci://localhost* oci://127.0.0.1*"),
    CommandPattern("helmfile", "destroy|delete", _DELETE_RESOURCES_EFFECT, exempting=_LOCAL_CLUSTER_CONTEXTS),
]
