"""Schemathesis sends what the schema allows, and what it forbids, to every route."""

import subprocess
from pathlib import Path

from tests.service.harness import EQUILOOP

CONFIGURATION = """
[checks.positive_data_acceptance]
# Whether files can be read, or options suit the data, is more than a schema can say.
expected-statuses = ["2xx", "404", "409", "422", "429"]

[[operations]]
include-path-regex = "^/v1/jobs/"
include-method = "GET"
parameters = {{ id = "{job}" }}

[[operations]]
include-path-regex = "^/v1/datasets/"
include-method = "GET"
parameters = {{ id = "{dataset}" }}
"""


def test_schemathesis_finds_no_fault(server, dataset, tmp_path):
    job = server.finish(server.submit(dataset))["id"]
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION.format(job=job, dataset=dataset))
    command = [Path(EQUILOOP).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += [
        "-H",
        f"Authorization: Bearer {server.token}",
        "--checks=all",
        "--seed=0",
        "--max-examples=10",
    ]
    command += ["--suppress-health-check=all", "--request-timeout=120"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr
    assert '"level": "error"' not in server.log.read_text()
