"""A data folder on a small file system of its own."""

import shlex
from contextlib import suppress
from pathlib import Path

from tests.service.harness import EQUILOOP, Server, study_files


def test_a_full_disk_pauses_jobs_refuses_uploads_and_damages_nothing(network, tmp_path):
    (tmp_path / "data").mkdir()
    mount = f'mount -t tmpfs -o size=24m tmpfs {shlex.quote(str(tmp_path))}/data && exec "$@"'
    command = ["unshare", "-m", "sh", "-c", mount, "-", EQUILOOP, "serve"]
    with Server(tmp_path, command=command) as server:
        filler = Path(f"/proc/{server.process.pid}/root{server.data}/filler")
        dataset, spare = server.upload(), server.upload()
        earlier = server.finish(server.submit(dataset, subsamples=40, seed=1))["id"]
        job = server.midway(dataset, actors=2, padding=100_000)
        with suppress(OSError):
            filler.write_bytes(bytes(24 * 2**20))
        server.release()
        server.wait(job, lambda info: "disk is full" in (info["waiting"] or ""))
        refused = server.api.post("/v1/datasets", files=study_files())
        assert refused.status_code == 507 and "disk is full" in refused.json()["detail"]
        expected = server.matrix(earlier)
        assert server.api.delete(f"/v1/datasets/{spare}").status_code == 204
        filler.unlink()
        server.finish(job)
        assert server.matrix(job) == expected
        assert [item["id"] for item in server.get("/v1/datasets")["items"]] == [dataset]
        server.upload()
