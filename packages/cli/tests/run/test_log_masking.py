"""The output logs of `aidokit run` contain no secrets."""

import json
import os
import sys

from aidokit.run.log_masking import mask_logs
from aidokit.run.supervisor import Supervisor


def test_logs_are_private_and_masked_and_keep_valid_json(tmp_path):
    record = {"command": 'sshpass -p "a b" ssh host', "api_key": "Zq81", "input_tokens": 5}
    key = "-----BEGIN PRIVATE KEY-----\nZq81\n-----END PRIVATE KEY-----"
    script = "import sys; print(sys.argv[1]); print(sys.argv[2], file=sys.stderr)"
    argv = [sys.executable, "-c", script, json.dumps(record), f"error\n{key}"]
    assert Supervisor(60).run_process(argv, tmp_path, tmp_path / "log") == 0

    mask_logs(tmp_path / "log")

    assert json.loads((tmp_path / "log.out").read_text()) == {
        "command": "sshpass -p [masked] ssh host",
        "api_key": "[masked]",
        "input_tokens": 5,
    }
    assert (tmp_path / "log.err").read_text() == "error\n[masked]\n"
    assert os.name == "nt" or (tmp_path / "log.out").stat().st_mode & 0o777 == 0o600
