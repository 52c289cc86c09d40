"""The base class and helper functions that adapters share."""

lazy from aidokit_core.adapter.base import BaseAdapter, read_manifest
lazy from aidokit_core.adapter.doctor_checks import Finding, check_hook_requirement, doctor_check
lazy from aidokit_core.adapter.hook_entry import claude_style_command, hook_command
lazy from aidokit_core.adapter.hook_settings import HookSettings
lazy from aidokit_core.adapter.layout import Layout, markdown_file, skill_files
lazy from aidokit_core.adapter.typescript_hook import check_plugin, plugin_file
lazy from aidokit_core.adapter.user_directories import home_folder, in_main_checkout, repository_of
lazy from aidokit_core.merge.config import open_document, read_config, write_config

__all__ = [
    "BaseAdapter",
    "Finding",
    "HookSettings",
    "Layout",
    "check_hook_requirement",
    "check_plugin",
    "claude_style_command",
    "doctor_check",
    "home_folder",
    "hook_command",
    "in_main_checkout",
    "markdown_file",
    "open_document",
    "plugin_file",
    "read_config",
    "read_manifest",
    "repository_of",
    "skill_files",
    "write_config",
]
