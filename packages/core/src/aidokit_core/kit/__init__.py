"""The agent-facing content: rules, verbs, roles, skills, report formats and starter docs."""

from aidokit_core.kit.files import emit_project_files as emit_project_files
from aidokit_core.kit.files import emit_report_formats as emit_report_formats
from aidokit_core.kit.files import emit_schema_file as emit_schema_file
from aidokit_core.kit.prompts import approve_verb, roles, rules_text, verbs, with_skills
from aidokit_core.kit.skill_files import emit_skill_template as emit_skill_template
from aidokit_core.kit.skill_files import load_base_skills as load_base_skills
from aidokit_core.kit.skill_files import load_project_skills as load_project_skills
from aidokit_core.kit.skill_files import load_skill

__all__ = ["approve_verb", "load_skill", "roles", "rules_text", "verbs", "with_skills"]
