"""Debian's kernel, under qemu, as an independent reader of the image."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hushgate import _native, installation

from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

KERNEL = ROOT / "target/kernel"
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
MODULES = ["virtio_pci", "virtio_blk", "dm-verity", "dm-crypt", "xts", "ecb", "ext4"]
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin DM_DISABLE_UDEV=1
mkdir -p /dev /proc /sys /run/cryptsetup /vda /vdb
mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t sysfs sys /sys
for module in /modules/*; do insmod "$module"; done
for disk in vda vdb; do
    veritysetup open /dev/$disk checked-$disk /dev/$disk {root} --hash-offset {offset} &&
        cryptsetup open --readonly --key-file /key /dev/mapper/checked-$disk plain-$disk &&
        mount -t ext4 -o ro /dev/mapper/plain-$disk /$disk &&
        sha256sum /$disk/app/evaluator
done
echo "folders:" $(ls /vda)
poweroff -f
"""


def output(*command, **options):
    environment = os.environ | {"PATH": PATH}
    return subprocess.check_output(command, text=True, env=environment, **options)


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def make_initramfs(folder, init, key):
    root = folder / "initramfs"
    copy(shutil.which("busybox"), root / "bin/busybox")
    for name in ("cryptsetup", "veritysetup"):
        program = shutil.which(name, path=PATH)
        copy(program, root / "bin" / name)
        for library in re.findall(r"/(\S+) \(0x", output("ldd", program)):
            copy(f"/{library}", root / library)
    (release,) = (path.name for path in (KERNEL / "lib/modules").iterdir())
    plan = output("modprobe", "-d", KERNEL, "-S", release, "--show-depends", "--all", *MODULES)
    for number, module in enumerate(dict.fromkeys(re.findall(r"^insmod (.*?) ?$", plan, re.M))):
        copy(module, root / f"modules/{number:02}-{Path(module).name}")
    (root / "key").write_bytes(key)
    (root / "init").write_text(init)
    (root / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    output("busybox", "cpio", "-o", "-H", "newc", "-F", folder / "initrd", input=names, cwd=root)


def test_linux_opens_the_image_and_refuses_a_changed_one(tmp_path):
    if not (KERNEL.is_dir() and shutil.which("qemu-system-x86_64")):
        pytest.skip("needs qemu and Debian's kernel, which `make test-slow` fetches")
    key, files = os.urandom(64), {"/app/evaluator": installation.EVALUATOR}
    root, offset = _native.write_image(tmp_path / "good", key, files, tmp_path)
    changed = bytearray((tmp_path / "good").read_bytes())
    changed[(offset + 2**20) // 2] ^= 1  # The middle of the file system is the evaluator's.
    (tmp_path / "changed").write_bytes(changed)
    make_initramfs(tmp_path, INIT.format(root=root, offset=offset), key)

    console = output(
        *("qemu-system-x86_64", "-accel", "tcg", "-m", "512", "-nographic", "-no-reboot"),
        *("-nic", "none", "-kernel", next(KERNEL.glob("boot/vmlinuz-*")), "-initrd", "initrd"),
        *("-append", "console=ttyS0 quiet panic=-1"),
        *("-drive", "file=good,format=raw,if=virtio,readonly=on"),
        *("-drive", "file=changed,format=raw,if=virtio,readonly=on"),
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        timeout=300,
    )
    evaluator = hashlib.sha256(installation.EVALUATOR.read_bytes()).hexdigest()
    assert f"{evaluator}  /vda/app/evaluator" in console, console
    assert "folders: app dev lost+found mnt proc run store sys tmp" in console, console
    assert re.search(r"verity: .* data block \d+ is corrupted", console), console
    assert "  /vdb/app/evaluator" not in console
