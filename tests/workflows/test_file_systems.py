"""Faults of the file system that only another program can stage."""

import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import run

MAP = "out/pipeline/map.parquet"


def require(*probe):
    if not shutil.which(probe[0]) or subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip(f"`{' '.join(probe)}` does not work here")


def test_eight_runs_and_gc_where_locks_are_unavailable():
    require("strace", "true")
    lockless = ["strace", "-fA", "--seccomp-bpf", "-ocalls.log", "--trace=flock", "--inject=flock:error=ENOLCK", "qvis"]
    right = []
    for seed in range(2):
        run("qvis", "run", f"--set=seed={seed}", "--store=reference")
        right.append(Path(MAP).read_bytes())
    for job in range(8):
        Path(f"p{job}.toml").write_text(f"seed = {job % 2}\n[input]\npath = 'a.npy'\n")
    run(*lockless, "run", "--until=quantize")

    jobs = [subprocess.Popen([*lockless, "run", f"p{job}.toml", "-q", "--checkpoint-every=20ms"]) for job in range(8)]
    while any(job.poll() is None for job in jobs):
        run(*lockless, "gc")
    assert [job.returncode for job in jobs] == [0] * 8
    assert [Path(f"out/p{job}/map.parquet").read_bytes() for job in range(8)] == right * 4
    assert "ENOLCK" in Path("calls.log").read_text()
    run(*lockless, "verify")
    assert not list(Path().rglob("*.tmp"))


@pytest.mark.parametrize("kilobytes", [4, 100, 300, 470])
def test_a_disk_that_is_really_full(kilobytes):
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    Path("small").mkdir()
    require(*private, "mount", "-t", "tmpfs", "none", "small")
    run("qvis", "run")
    script = f"""set -e
        mount -t tmpfs -o size=4m none small
        mkdir small/out && cp {MAP} out/pipeline/manifest.json small/out
        mount -o remount,size=$((16 + {kilobytes}))k small
        again="qvis run --store small/store --set output.dir=small/out --set seed=1"
        $again && exit 10 || test $? = 1
        cmp {MAP} small/out/map.parquet
        test -z "$(find small -name '*.tmp')"
        mount -o remount,size=40m small
        $again && cp small/out/map.parquet after.parquet"""
    assert "No space left on device" in run(*private, "sh", "-c", script).stderr
    run("qvis", "run", "--set=seed=1")
    assert Path("after.parquet").read_bytes() == Path(MAP).read_bytes()
