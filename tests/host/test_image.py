"""The image, as the system's own tools see it."""

import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from hushgate import _native
from hushgate.errors import HushgateError

CONTENT = b"plain text that the host must not find. " * 5000


def tool(name, *arguments):
    program = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image") / "-odd 'name', $HOME"
    scratch = folder / "scratch"
    scratch.mkdir(parents=True)
    path, key_file, source = folder / "disk.img", folder / "disk.img.key", folder / "source"
    key_file.write_bytes(b"\n\0" + os.urandom(62))
    source.write_bytes(CONTENT)
    root, offset = _native.write_image(path, key_file.read_bytes(), {"/app/a": source}, scratch)
    return SimpleNamespace(path=path, key_file=key_file, root=root, offset=offset, scratch=scratch)


def verify(path, image):
    return tool("veritysetup", "verify", path, path, image.root, f"--hash-offset={image.offset}")


def test_veritysetup_accepts_the_image_and_refuses_a_changed_header(image, tmp_path):
    assert verify(image.path, image).returncode == 0
    changed = bytearray(image.path.read_bytes())
    changed[4200] ^= 1
    (tmp_path / "changed").write_bytes(changed)
    assert verify(tmp_path / "changed", image).returncode != 0


def test_cryptsetup_opens_the_key_slot_with_the_key_alone(image, tmp_path):
    (tmp_path / "wrong").write_bytes(os.urandom(64))
    command = ("cryptsetup", "open", "--test-passphrase", "--disable-locks", image.path)
    assert tool(*command, "--key-file", image.key_file).returncode == 0
    assert tool(*command, "--key-file", tmp_path / "wrong").returncode != 0


def test_the_header_is_what_sgx_lkl_accepts(image):
    dump = tool("cryptsetup", "luksDump", "--disable-locks", "--dump-json-metadata", image.path)
    header = json.loads(dump.stdout)
    (slot,), (segment,) = header["keyslots"].values(), header["segments"].values()
    assert (slot["kdf"]["type"], slot["kdf"]["hash"]) == ("pbkdf2", "sha256")
    assert (segment["encryption"], segment["sector_size"]) == ("aes-xts-plain64", 512)
    assert not header["tokens"]
    assert set(header["config"]) == {"json_size", "keyslots_size"}


def test_no_plaintext_is_left(image):
    assert CONTENT[:40] not in image.path.read_bytes()
    assert not list(image.scratch.iterdir())


def test_the_reader_finds_the_file_and_names_a_wrong_key(image):
    place = (image.root, image.offset, "/app/a")
    assert _native.read_image_file(image.path, image.key_file.read_bytes(), *place) == CONTENT
    with pytest.raises(HushgateError, match="disk key does not open"):
        _native.read_image_file(image.path, bytes(64), *place)
