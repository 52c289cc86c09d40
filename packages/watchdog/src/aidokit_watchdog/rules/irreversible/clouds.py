"""Command patterns for infrastructure tools, cloud providers, hosting services and code hosts."""

# ruff: noqa: E501
from __future__ import annotations

from aidokit_watchdog.rules.irreversible.matcher import CommandPattern

_TERRAFORM_PROGRAMS = "terraform tofu terragrunt"
_DELETE_RESOURCES_EFFECT = "deletes cloud resources"
_DELETE_OBJECTS_EFFECT = "deletes stored files"
_UNREVIEWED_PLAN_EFFECT = "applies a plan that nobody has seen, which may delete cloud resources"
_CHANGE_STATE_EFFECT = "changes the infrastructure state"
_EMULATOR_ENDPOINTS = "http://localhost* http://127.0.0.1* --endpoint-url=http://localhost*"
_AWS_DELETE_SUBCOMMANDS = (
    "delete-*|batch-delete-*|terminate-*|purge-*|deregister-*|schedule-key-deletion|admin-delete-*"
)

# fmt: off
COMMAND_PATTERNS = [
    # Infrastructure as code
    CommandPattern(_TERRAFORM_PROGRAMS, "destroy", _DELETE_RESOURCES_EFFECT),
    CommandPattern("terragrunt", "run-all|run destroy", _DELETE_RESOURCES_EFFECT),
    CommandPattern(_TERRAFORM_PROGRAMS, "... apply", _DELETE_RESOURCES_EFFECT, required="-destroy --destroy"),
    CommandPattern(_TERRAFORM_PROGRAMS, "... apply", _UNREVIEWED_PLAN_EFFECT, required="-auto-approve --auto-approve", exempting="-refresh-only *plan *.out"),
    CommandPattern(_TERRAFORM_PROGRAMS, "state rm|push", _CHANGE_STATE_EFFECT, exempting="-dry-run"),
    CommandPattern(_TERRAFORM_PROGRAMS, "workspace delete", _CHANGE_STATE_EFFECT),
    CommandPattern("pulumi", "destroy|down|dn", _DELETE_RESOURCES_EFFECT, exempting="--preview-only"),
    CommandPattern("pulumi", "up|update", _UNREVIEWED_PLAN_EFFECT, required="-f --skip-preview"),
    CommandPattern("pulumi", "stack|state rm|remove|delete", _CHANGE_STATE_EFFECT),
    CommandPattern("cdk cdktf serverless sls sst sam amplify azd eksctl", "destroy|remove|delete|down", _DELETE_RESOURCES_EFFECT),

    # AWS, Google Cloud, Azure and object storage
    CommandPattern("aws", "s3 rm|rb", _DELETE_OBJECTS_EFFECT, exempting=_EMULATOR_ENDPOINTS),
    CommandPattern("aws", "s3 sync * s3://*", _DELETE_OBJECTS_EFFECT, required="--delete", exempting=_EMULATOR_ENDPOINTS),
    CommandPattern("aws", f"* {_AWS_DELETE_SUBCOMMANDS}", _DELETE_RESOURCES_EFFECT, exempting=f"delete-message* delete-tags --generate-cli-skeleton {_EMULATOR_ENDPOINTS}"),
    CommandPattern("gcloud", "... delete|destroy|rm", _DELETE_RESOURCES_EFFECT, exempting="config"),
    CommandPattern("gcloud", "storage rsync", _DELETE_OBJECTS_EFFECT, required="--delete-unmatched-destination-objects"),
    CommandPattern("gsutil bq s3cmd", "rm|rb|del", _DELETE_OBJECTS_EFFECT),
    CommandPattern("gsutil", "rsync", _DELETE_OBJECTS_EFFECT, required="-d", exempting="-n"),
    CommandPattern("az", "... delete|delete-batch|purge", _DELETE_RESOURCES_EFFECT, exempting="config"),
    CommandPattern("az", "storage remove", _DELETE_OBJECTS_EFFECT),
    CommandPattern("rclone", "purge|delete|deletefile|sync", _DELETE_OBJECTS_EFFECT, exempting="-n"),

    # Hosting
    CommandPattern("heroku", "destroy|*:destroy|pg:reset|pg:backups:restore|pg:backups:delete|pg:copy", _DELETE_RESOURCES_EFFECT),
    CommandPattern("fly flyctl", "destroy", _DELETE_RESOURCES_EFFECT),
    CommandPattern("fly flyctl", "* destroy|delete|remove|rm", _DELETE_RESOURCES_EFFECT),
    CommandPattern("vercel", "remove|rm", _DELETE_RESOURCES_EFFECT),
    CommandPattern("vercel", "project|projects|domains|dns|env|blob remove|rm|del", _DELETE_RESOURCES_EFFECT),
    CommandPattern("netlify", "sites:delete|blobs:delete|env:unset", _DELETE_RESOURCES_EFFECT),
    CommandPattern("firebase", "*:delete|database:remove|hosting:disable|*:destroy", _DELETE_RESOURCES_EFFECT, exempting="hosting:channel:delete"),
    CommandPattern("railway wrangler doctl hcloud neonctl pscale supabase turso", "... delete|destroy|kv:*delete", _DELETE_RESOURCES_EFFECT, exempting="--local"),

    # Code hosts
    CommandPattern("gh", "pr merge", "bypasses branch protection", required="--admin"),
    CommandPattern("gh glab", "release|issue|gist|secret|project delete|delete-asset|remove", "permanently deletes it from the code host"),
    CommandPattern("glab", "repo delete", "deletes a repository"),
    CommandPattern("gh", "repo edit", "changes who can see a repository", required="--visibility"),
    CommandPattern("gh glab", "api", "permanently deletes it from the code host", required="DELETE delete -XDELETE --method=DELETE", exempting="*/reactions* */labels/* */comments/* */caches* */requested_reviewers"),
]
