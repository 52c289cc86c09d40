"""Credentials in commands reach none of the watchdog's records."""

import time
from pathlib import Path

import pytest

from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.state.event_log import EVENT_LOG_DIRECTORY, truncate_and_mask
from aidokit_watchdog.system.git import Git
from aidokit_watchdog.system.secrets import mask_secrets
from support.agent import InProcessAgent

SECRET = "Zq81xWv7Zq81xW"


@pytest.mark.parametrize(
    "template",
    [
        "sshpass -p {} ssh host",
        "sshpass -v -p'a {}' ssh host",
        "docker login -u me \\\n  -p {} registry.invalid",
        "az login -p={}",
        "echo {} | docker login --password-stdin",
        'redis-cli -h db -a "a {}" ping',
        "REDISCLI_AUTH={} redis-cli ping",
        "mysql --port=3306 -uroot -p{} shop",
        "mariadb-dump -p'{}' shop",
        "mongosh -u me -p {}",
        "sqlcmd -U sa -P {}",
        "ldapsearch -w {}",
        "unzip -P {} a.zip",
        "7z x -p{} a.7z",
        "htpasswd -bc file me {}",
        "smbclient -U me%{} //host/share",
        "vault login {}",
        "keytool -storepass {}",
        "openssl rsa -passin pass:{}",
        "gpg --passphrase {}",
        "psql -c \"ALTER USER me WITH PASSWORD '{}'\"",
        "curl -su me:{} x",
        "curl -ume:{} x",
        "curl -u 'me:a {}' x",
        "curl -u me:'{}' x",
        "curl -b 'a=1; sid={}' x",
        "curl -H 'Cookie: a=1; sid={}' x",
        "curl -H 'Authorization: {}' x",
        "http -a me:{} x",
    ],
)
def test_credential_is_masked(template):
    masked_text = truncate_and_mask(template.format(SECRET))
    assert SECRET not in masked_text
    assert mask_secrets(masked_text) == masked_text


@pytest.mark.parametrize(
    "command",
    [
        "mkdir -p src/login && cp -a a b",
        "docker run --name mongo -p 27017:27017 mongo",
        "docker run --name mysql -p 3306:3306 mysql",
        "sshpass -e ssh -p 2222 host",
        "mysql --port=3306 -p shop",
        "curl -b cookies.txt localhost",
        "grep -rn 'Cookie:' src",
        "pytest tests/login -p no:cacheprovider",
        "git push -u origin main",
    ],
)
def test_command_without_credential_is_unchanged(command):
    assert mask_secrets(command) == command


@pytest.mark.parametrize("fragment", ["mysql ", "curl -u ", "cookie:", "sshpass -v ", "zip \\\n"])
def test_masking_of_repetitive_text_is_not_quadratic(fragment):
    started_at = time.process_time()
    mask_secrets(fragment * 20_000)
    assert time.process_time() - started_at < 5


@pytest.mark.posix
def test_event_log_is_private_and_masked(project):
    agent, log_path = InProcessAgent(project), project.root / EVENT_LOG_DIRECTORY / "events.jsonl"
    agent.send_prompt()
    assert log_path.stat().st_mode & 0o777 == 0o600
    log_path.chmod(0o644)
    end_call = agent.begin_call("Bash", command=f"make; redis-cli -a {SECRET} ping")
    project.write_file("a", "x")
    end_call()
    assert log_path.stat().st_mode & 0o777 == 0o600
    journal = Journal(Git(str(project.root)), (), writable=False)
    for path in (log_path, Path(journal.log_path)):
        assert "redis-cli -a [masked] ping" in path.read_text()
        assert SECRET not in path.read_text()
