"""What users have stored with any release. The samples must never be rewritten.

The first release's image has its layout and circuit, but no programs: this checkout's
evaluator is started directly, as under Gramine. The keys were made for this test alone.
"""

import codecs
import lzma
import shutil
import subprocess

import hushgate
import numpy as np
import pytest
from hushgate import installation
from hushgate.trial.local import free_endpoint

from tests.support.paths import ROOT

SAMPLES = ROOT / "tests/formats"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    packed = tmp_path / "out/host/disk.img.xz"
    packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
    return tmp_path


def test_the_image_manifest_store_receipt_records_and_roster_open(folder):
    manifest, endpoint = hushgate.Manifest.load(folder / "out/manifest.json"), free_endpoint()
    arguments = [
        "--provider",
        manifest.provider,
        "--listen",
        endpoint,
        "--image",
        "out/host/disk.img",
        "--store",
        "store.img",
    ]

    def access(name):
        return {"key": folder / f"{name}.key", "endpoint": endpoint, "allow_simulated": True}

    with subprocess.Popen(
        [installation.MUSL, installation.EVALUATOR, *arguments], cwd=folder
    ) as evaluator:
        try:
            hushgate.provision(folder / "out", **access("provider"))
            with (
                hushgate.connect(manifest, **access("owner")) as owner,
                hushgate.connect(manifest, **access("member")) as member,
            ):
                assert [(it.name, it.state) for it in owner.inputs.list()] == [("rate", "ok")]
                with pytest.raises(hushgate.Restarted):
                    owner.inputs.grant("rate", ["add"], 5, rows_per_member=5)
                assert owner.inputs.grant("rate", ["add"], 5, rows_per_member=5, allowance=7) == 2
                with pytest.raises(hushgate.Restarted):
                    member.submit("add", "old", {"b": 1})
                assert member.submit("add", "new", {"b": [2, 200]})["total"].tolist() == [42, 240]
                assert member.certificate("add", "new").outputs["total"].tolist() == [42, 240]
                with pytest.raises(hushgate.Restarted, match="has not confirmed"):
                    owner.inputs.revoke("rate")
                # The store has no room for a second version, but the records now know both.
                with pytest.raises(hushgate.Refused, match="store is full"):
                    owner.inputs.put("rate", "add", {"a": 40}, assume_gone=True)
                owner.inputs.delete("rate")
                owner.inputs.put("rate", "add", {"a": 40})
                with pytest.raises(hushgate.HushgateError, match="used up"):
                    owner.inputs.grant("rate", ["add"], 5, rows_per_member=5, allowance=7)
        finally:
            evaluator.kill()


def test_a_manifest_that_windows_has_saved_again_keeps_its_hash(tmp_path):
    original = (SAMPLES / "out/manifest.json").read_bytes()
    (tmp_path / "saved.json").write_bytes(codecs.BOM_UTF8 + original.replace(b"\n", b"\r\n"))
    assert hushgate.Manifest.load(tmp_path / "saved.json").content == original


def test_the_netlist_and_the_deployment_file_give_the_manifests_function(folder):
    released = hushgate.Manifest.load(folder / "out/manifest.json")
    circuit = hushgate.load_circuit(folder / "add.hgc")
    assert circuit.hash == released.functions["add"].program.finish.circuit
    assert circuit.evaluate(a=255, b=255) == {"total": 510}
    assert (
        hushgate.build(folder / "deployment.toml", folder / "out").manifest.functions
        == released.functions
    )


@pytest.mark.parametrize(
    ("sample", "forms"),
    [("study", {(False, True), (True, False)}), ("fit", {(False, True), (True, True)})],
)
def test_the_manifests_of_a_study_and_a_fit_open(sample, forms):
    manifest = hushgate.Manifest.load(SAMPLES / sample / "manifest.json")
    programs = [it.program for it in manifest.functions.values()]
    assert {(bool(it.plan), bool(it.steps)) for it in programs} == forms


@pytest.mark.parametrize("name", ["tree", "boosted", "network"])
def test_the_source_and_parameters_of_a_model_still_give_its_predictions(name):
    circuit = hushgate.load_circuit(SAMPLES / f"models/{name}.py")
    parameters = np.load(SAMPLES / f"models/{name}.parameters.npy")
    found = circuit.evaluate(age=[10, 45, 90, 30], parameters=parameters)
    assert found["prediction"].tolist() == [0, 1, 2, 0]
    if name == "network":
        assert found["probabilities"][3].astype(float) == pytest.approx([0.536, 0.464, 0], abs=2e-3)


def test_all_that_waits_in_a_journal_of_version_1_can_be_resumed(site):
    """Two of its functions came by amendment, and the kept programs hold their terms fixed."""
    shutil.copytree(SAMPLES / "journal-1", site.folder, dirs_exist_ok=True)
    packed = site.folder / "store.img.xz"
    packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
    hushgate.build(site.folder / "deployment.toml", site.out)
    with site.start().provision().party("alice") as alice, site.party("bob") as bob:
        assert bob.result("add", "unfetched")["total"].tolist() == [11]
        assert bob.status("add", "waits").locked == ["alice"]
        assert bob.status("add", "cancelled").state == "cancelled"
        found = alice.resume(allowance=8, epsilon_allowance=1)
        assert {it.name: it.rows for it in found if it.state == "unlocked"} == {
            **{"rate": 3, "add/waits": 1, "add/long": 3000},
            **{"pay/sums": 10, "heads/noised": 10},
        }
        assert bob.submit("add", "waits", {"b": 2})["total"].tolist() == [42]
        assert bob.submit("add", "long", {"b": [1] * 3000})["total"].tolist() == [*range(1, 3001)]
        assert bob.submit("add", "granted-2", {"b": [7, 8]})["total"].tolist() == [107, 108]
        assert bob.submit("pay", "sums", {"wage": [10]})["total"].tolist() == [16]
        assert [it.rows_left for it in alice.inputs.list()] == [1]
