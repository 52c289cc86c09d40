"""The policy and the install configuration that are in effect."""

from __future__ import annotations

from aidokit_watchdog.state import policy
from aidokit_watchdog.state.install_config import INSTALL_CONFIG_PATH, InstallConfig
from aidokit_watchdog.state.workspace import is_project_file
from aidokit_watchdog.system import filesystem, globs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from aidokit_watchdog.state.policy import Policy
    from aidokit_watchdog.state.workspace import Workspace

SETTINGS_PATHS = (policy.POLICY_PATH, INSTALL_CONFIG_PATH)


class Settings:
    """The texts of both settings files, each parsed on first use so that its errors stay separate.

    `pinned_paths` are the files whose text on disk is not in effect, because an agent changed it.
    """

    def __init__(
        self, install_config_text: str, policy_text: str, pinned_paths: Sequence[str] = ()
    ) -> None:
        self.install_config_text = install_config_text
        self.policy_text = policy_text
        self.pinned_paths = pinned_paths
        self._install_config: InstallConfig | None = None
        self._policy: Policy | None = None

    @classmethod
    def load(cls, workspace: Workspace, pinned_texts: Mapping[str, str]) -> Settings:
        """Read the settings of `workspace`. `pinned_texts` replace the files at their paths."""
        disk_texts = {
            p: filesystem.read_text(f"{workspace.state_root}/{p}") for p in SETTINGS_PATHS
        }
        texts = {**disk_texts, **pinned_texts}
        pinned_paths = sorted(path for path in texts if texts[path] != disk_texts.get(path))
        policy_text = texts[policy.POLICY_PATH]
        return cls(
            texts[INSTALL_CONFIG_PATH] or "",
            "{}" if policy_text is None else policy_text,
            pinned_paths,
        )

    @property
    def install_config(self) -> InstallConfig:
        if self._install_config is None:
            self._install_config = InstallConfig.parse(self.install_config_text)
        return self._install_config

    @property
    def policy(self) -> Policy:
        if self._policy is None:
            self._policy = policy.parse_policy(self.policy_text)
        return self._policy

    def validate(self) -> None:
        """Raise AidokitError if the policy or the install configuration cannot be parsed."""
        self._policy, self._install_config = self.policy, self.install_config

    def is_code(self, path: str) -> bool:
        """Return whether evidence depends on the file at `path`, regardless of the file system."""
        return is_project_file(path) and not globs.CASE_SENSITIVE.matches_patterns(
            (*self.policy.documentation_patterns, *policy.CACHE_PATTERNS), path
        )
