"""A job runs once, so its outputs must survive whatever goes wrong in saving them."""

import resource
import shlex
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from hushgate import HushgateError, Party
from hushgate.cli import jobs
from hushgate.trial import local

from tests.support.sites import FUNCTIONS, eventually

ROWS = 40_000


@pytest.fixture
def waiting(serving, request):
    """A job that only lacks bob's long table."""
    serving.write("long.csv", "b\n" + "4000000000\n" * ROWS)
    serving.id = f"job-{abs(hash(request.node.name))}"
    serving.run("alice", f"submit add --job {serving.id} --input a=1 --batch {ROWS} --no-wait")
    return serving


def is_unsent(site):
    return site.run("bob", f"job status add --job {site.id}") == "waiting for bob\n"


@pytest.mark.parametrize("option", ["--output", "--certificate"])
def test_nothing_is_sent_if_the_disk_lacks_room(waiting, monkeypatch, option):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=ROWS * 10))
    monkeypatch.chdir(waiting.folder)
    line = f"add --job {waiting.id} --table long.csv {option} out.csv"
    outcome = CliRunner().invoke(jobs.submit, line, env=waiting.environment("bob"))
    assert isinstance(outcome.exception, HushgateError)
    assert "free some space" in str(outcome.exception) and is_unsent(waiting)


def test_nor_if_the_file_cannot_be_made(waiting):
    line = f"submit add --job {waiting.id} --table long.csv --output /proc/out.csv"
    assert "/proc/out.csv cannot be written" in waiting.refused("bob", line)
    assert is_unsent(waiting)


def test_nor_if_a_sheet_cannot_hold_the_rows(site):
    site.build(FUNCTIONS.replace("200000", "2000000"))
    line = "submit add --job 1 --input b=1 --batch 2000000 --output out.xlsx"
    assert "too large for a sheet" in site.refused("bob", line)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "npy"])
def test_a_disk_that_fills_up_later_is_named_and_loses_nothing(waiting, ending):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, 250_000))

    waiting.write("long.csv", "b\n" + "".join(f"{it * 104_729}\n" for it in range(ROWS)))
    line = f"submit add --job {waiting.id} --table long.csv --output out.{ending}"
    done = subprocess.run(
        [*local.HUSHGATE, *shlex.split(line)],
        cwd=waiting.folder,
        env=waiting.environment("bob"),
        capture_output=True,
        text=True,
        preexec_fn=limit,
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr and "Errno" not in done.stderr
    assert f"out.{ending} cannot be written" in done.stderr and "job result" in done.stderr
    assert not [*waiting.folder.glob("out.*"), *waiting.folder.glob(".*draft")]
    # No evaluator is asked, so it may have dropped them.
    printed = waiting.run("bob", f"job result add --job {waiting.id}", ENDPOINT="")
    assert printed.split()[1:] == [f"{it * 104_729 + 1}" for it in range(ROWS)]
    assert not [*waiting.folder.glob("bob.key.state/outputs-*")]


def test_outputs_that_cannot_be_signed_are_kept(site, monkeypatch):
    """With no store, they are fetched before they are signed."""

    def unsigned(*_, **__):
        raise HushgateError("the collateral cannot be fetched")

    site.serve(FUNCTIONS + "[store]\nsize = 0")
    monkeypatch.setattr(Party, "certificate", unsigned)
    monkeypatch.chdir(site.folder)
    with site.spawn("alice", "submit add --job 1 --input a=1"):
        line = "add --job 1 --input b=2 --certificate total.json"
        outcome = CliRunner().invoke(jobs.submit, line, env=site.environment("bob"))
    assert "collateral" in str(outcome.exception)
    assert site.run("bob", "job result add --job 1", ENDPOINT="") == "total = 3\n"


def test_kept_outputs_serve_a_repeat_and_never_a_second_run(site):
    def fail_to_print():
        with open("/dev/full", "w") as full:  # noqa: PTH123
            command, settings = [*local.HUSHGATE, *line.split()], site.environment("bob")
            done = subprocess.run(
                command, cwd=site.folder, env=settings, stdout=full, stderr=subprocess.PIPE
            )
        assert done.returncode and b"cannot be written: No space" in done.stderr

    site.serve(FUNCTIONS + "[limits]\nkeep_seconds = 5")
    with site.party("alice") as alice, site.party("bob") as bob:
        for job in "12":
            line = f"submit add --job {job} --input b=2"
            alice.submit("add", job, {"a": 1}, wait=False)
            bob.submit("add", job, {"b": 2}, wait=False)
            fail_to_print()
        eventually(lambda: bob.status("add", "2").state == "released")
    assert site.run("bob", line) == "total = 3\n"
    site.kill()
    (site.folder / "store.img").unlink()
    with site.restart().party("alice") as alice, site.party("bob") as bob:
        alice.submit("add", "1", {"a": 10}, wait=False, again=True)
        bob.submit("add", "1", {"b": 2}, wait=False, again=True)
    assert site.run("bob", "job result add --job 1") == "total = 12\n"
