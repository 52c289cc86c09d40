"""Command patterns for database clients, ORMs and migration tools."""

# ruff: noqa: E501
from __future__ import annotations

from aidokit_watchdog.rules.irreversible import database_statements
from aidokit_watchdog.rules.irreversible.matcher import DATA_LOSS_EFFECT, CommandPattern

_DJANGO_PROGRAMS = "manage.py django-admin django"
_TYPEORM_PROGRAMS = "typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm"

# fmt: off
COMMAND_PATTERNS = [
    # Clients, matched by the code in their input
    CommandPattern("psql pgcli mysql mariadb mycli sqlcmd cqlsh usql snowsql clickhouse clickhouse-client", "", DATA_LOSS_EFFECT, statement_finder=database_statements.scan_sql),
    CommandPattern("sqlite3 litecli duckdb", "", DATA_LOSS_EFFECT, statement_finder=database_statements.scan_file_database_sql),
    CommandPattern("cockroach bq heroku rails", "sql|query|pg:psql|psql|db|dbconsole", DATA_LOSS_EFFECT, statement_finder=database_statements.scan_sql),
    CommandPattern("prisma turso wrangler supabase wp", "db|d1 execute|shell|query", DATA_LOSS_EFFECT, statement_finder=database_statements.scan_sql),
    CommandPattern(_DJANGO_PROGRAMS, "dbshell", DATA_LOSS_EFFECT, statement_finder=database_statements.scan_sql),
    CommandPattern("redis-cli valkey-cli keydb-cli", "", DATA_LOSS_EFFECT, statement_finder=database_statements.scan_redis),
    CommandPattern("mongosh mongo", "", DATA_LOSS_EFFECT, statement_finder=database_statements.scan_mongo),
    CommandPattern(f"rails artisan flask {_DJANGO_PROGRAMS}", "runner|r|console|c|tinker|shell|shell_plus", DATA_LOSS_EFFECT, statement_finder=database_statements.scan_orm_code),

    # Administration
    CommandPattern("dropdb pg_dropcluster", "*", "deletes a database"),
    CommandPattern("mysqladmin mariadb-admin", "drop", "deletes a database"),
    CommandPattern("pg_restore", "", "drops tables before it restores them", required="-c --clean", exempting="-l --list -f --file"),
    CommandPattern("mongorestore", "", "drops collections before it restores them", required="--drop", exempting="--dryRun"),
    CommandPattern("supabase", "db reset", DATA_LOSS_EFFECT),
    CommandPattern("supabase", "stop", DATA_LOSS_EFFECT, required="--no-backup"),
    CommandPattern("drush", "sql:drop|sql-drop|site:install|si", DATA_LOSS_EFFECT),
    CommandPattern("convex", "import", DATA_LOSS_EFFECT, required="--replace --replace-all"),
    CommandPattern("wp", "db reset|drop|clean", DATA_LOSS_EFFECT),

    # JavaScript
    CommandPattern("prisma", "migrate reset", DATA_LOSS_EFFECT),
    CommandPattern("prisma", "db push", DATA_LOSS_EFFECT, required="--force-reset --accept-data-loss"),
    CommandPattern("prisma", "migrate diff", "resets its shadow database, which here is the real one", required="$DATABASE_URL ${DATABASE_URL} *=$DATABASE_URL", exempting="--from-url --to-url"),
    CommandPattern("drizzle-kit", "push|push:*", "accepts any loss of data", required="--force"),
    CommandPattern("sequelize sequelize-cli", "db:drop|db:migrate:undo:all|db:seed:undo:all", DATA_LOSS_EFFECT),
    CommandPattern(_TYPEORM_PROGRAMS, "schema:drop", DATA_LOSS_EFFECT),
    CommandPattern("mikro-orm", "schema:drop|schema:fresh|migration:fresh", DATA_LOSS_EFFECT, exempting="--dump"),
    CommandPattern("knex", "migrate:rollback", DATA_LOSS_EFFECT, required="--all"),
    CommandPattern("ace", "db:wipe|db:truncate|migration:fresh|migration:refresh|migration:reset", DATA_LOSS_EFFECT),

    # Python
    CommandPattern(_DJANGO_PROGRAMS, "flush|reset_db|reset_schema", DATA_LOSS_EFFECT),
    CommandPattern(_DJANGO_PROGRAMS, "migrate * zero", DATA_LOSS_EFFECT, exempting="--fake --plan"),
    CommandPattern("alembic", "downgrade base", DATA_LOSS_EFFECT, exempting="--sql"),
    CommandPattern("flask", "db downgrade base", DATA_LOSS_EFFECT, exempting="--sql"),

    # Ruby, PHP, Elixir and .NET
    CommandPattern("rails rake", "... db:drop*|db:reset*|db:purge*|db:truncate_all|db:schema:load*|db:structure:load|db:migrate:reset|db:seed:replant", DATA_LOSS_EFFECT, exempting="-T -D"),
    CommandPattern("rails rake", "db:migrate", DATA_LOSS_EFFECT, required="VERSION=0"),
    CommandPattern("artisan", "migrate:fresh|migrate:refresh|migrate:reset|db:wipe", DATA_LOSS_EFFECT),
    CommandPattern("console doctrine", "doctrine:database:drop|doctrine:schema:drop|d:d:d|orm:schema-tool:drop", DATA_LOSS_EFFECT, required="-f --force"),
    CommandPattern("console", "doctrine:fixtures:load", DATA_LOSS_EFFECT, exempting="--append"),
    CommandPattern("mix", "... ecto.drop|ecto.reset|ash.reset", DATA_LOSS_EFFECT),
    CommandPattern("mix", "ecto.rollback", DATA_LOSS_EFFECT, required="--all"),
    CommandPattern("dotnet-ef", "database drop", DATA_LOSS_EFFECT),

    # Migration tools for any language
    CommandPattern("flyway", "... clean", DATA_LOSS_EFFECT),
    CommandPattern("liquibase", "drop-all|dropAll", DATA_LOSS_EFFECT),
    CommandPattern("goose", "... reset", DATA_LOSS_EFFECT),
    CommandPattern("migrate dbmate", "drop", DATA_LOSS_EFFECT),
    CommandPattern("migrate", "down", DATA_LOSS_EFFECT, required="-all"),
    CommandPattern("sqlx diesel", "database|db drop|reset", DATA_LOSS_EFFECT),
    CommandPattern("atlas", "schema clean", DATA_LOSS_EFFECT),
]
# fmt: on
for pattern in COMMAND_PATTERNS:
    pattern.exempts_test_data = True
