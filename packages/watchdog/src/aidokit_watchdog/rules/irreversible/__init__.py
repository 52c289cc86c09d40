"""The `irreversible` rule: detect commands whose effect neither git nor `undo` can revert.

Each category has a module of command patterns, which is imported only for its programs.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.rules.command_matching import PatternViolation
    from aidokit_watchdog.shell.evaluate.invocation import Invocation

PROGRAMS_BY_CATEGORY = {
    "databases": """ace alembic artisan atlas bq clickhouse clickhouse-client cockroach console
        convex cqlsh dbmate diesel django django-admin doctrine dotnet-ef drizzle-kit dropdb drush
        duckdb flask flyway goose heroku keydb-cli knex liquibase litecli manage.py mariadb
        mariadb-admin migrate mikro-orm mix mongo mongorestore mongosh mycli mysql mysqladmin
        pg_dropcluster pg_restore pgcli prisma psql rails rake redis-cli sequelize sequelize-cli
        snowsql sqlcmd sqlite3 sqlx supabase turso typeorm typeorm-ts-node-commonjs
        typeorm-ts-node-esm usql valkey-cli wp wrangler""",
    "containers": """colima ddev docker docker-compose helm helmfile k3d kind kubectl minikube
        nerdctl oc podman podman-compose sail vagrant""",
    "clouds": """amplify aws az azd bq cdk cdktf doctl eksctl firebase fly flyctl gcloud gh glab
        gsutil hcloud heroku neonctl netlify pscale pulumi railway rclone s3cmd sam serverless sls
        sst supabase terraform terragrunt tofu turso vercel wrangler""",
    "packages": """bun cargo changeset dart deno dotnet flit flutter gem goreleaser gradle gradlew
        hatch jsr just lerna make maturin mix mvn mvnw npm nuget nx ovsx pdm pnpm pod poetry rake
        rye sbt task twine uv vsce yarn""",
    "services": """argocd consul crontab curl etcdctl flux http influx kafka-topics kafka-topics.sh
        lvremove mc nomad rabbitmqctl vault velero xh zfs zpool""",
}
_PROGRAM_LISTS_BY_CATEGORY = {
    category: programs.split() for category, programs in PROGRAMS_BY_CATEGORY.items()
}
# Package managers run often, so their patterns load only if the command has one of these keywords.
PACKAGE_KEYWORDS = """publish deprecate upload yank push delete release deploy reset drop wipe
    nuke fresh flyway update"""
_DATA_DELETION_KEYWORDS = ("drop", "truncate", "delete", "flusha", "flushd")


def check_irreversible(invocation: Invocation) -> list[PatternViolation]:
    """Return a violation if `invocation` is irreversible or runs a downloaded script."""
    categories = _find_categories(invocation)
    if not (categories or invocation.script_download or _has_data_deletion_keywords(invocation)):
        return []
    from aidokit_watchdog.rules.irreversible import matcher

    if invocation.script_download:
        return matcher.check_downloaded_script(invocation, invocation.script_download)
    return (
        matcher.check_patterns(invocation, categories)
        if categories
        else matcher.check_inline_code(invocation)
    )


def _find_categories(invocation: Invocation) -> list[str]:
    """Return the categories whose patterns `invocation` may match."""
    program, command = invocation.script_argv[0], " ".join(invocation.argv)
    is_http_delete = "DELETE" in command or (
        "_delete_by_query" in command and "match_all" in command
    )
    if program in ("curl", "http", "xh") and not is_http_delete:
        return []
    categories = [
        category for category, programs in _PROGRAM_LISTS_BY_CATEGORY.items() if program in programs
    ]
    if "packages" in categories and not any(
        keyword in command.lower() for keyword in PACKAGE_KEYWORDS.split()
    ):
        categories.remove("packages")
    return categories


def _has_data_deletion_keywords(invocation: Invocation) -> bool:
    """Return whether the inline code of `invocation` has one of `_DATA_DELETION_KEYWORDS`."""
    code = (
        " ".join([*invocation.argv, invocation.inline_input]).lower()
        if invocation.accepts_inline_code
        else ""
    )
    return any(keyword in code for keyword in _DATA_DELETION_KEYWORDS)
