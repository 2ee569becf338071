"""Compares the native module with its stub, by mypy's stubtest.

stubtest passes over whatever a stub imports, so the stub's files are first joined into one.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

PARTS = Path(__file__).resolve().parent.parent / "provisioning/hushgate/_native"

if __name__ == "__main__":
    text = "\n".join(it.read_text() for it in sorted(PARTS.glob("*.pyi")))
    with tempfile.TemporaryDirectory() as folder:
        (package := Path(folder, "hushgate")).mkdir()
        (package / "__init__.pyi").touch()
        (package / "_native.pyi").write_text(re.sub(r"(?m)^from \..*", "", text))
        Path(folder, "allowed").write_text("hushgate._native.__all__")
        command = [sys.executable, "-P", "-m", "mypy.stubtest", "--allowlist=allowed", "--concise"]
        settings = os.environ | {"MYPYPATH": folder}
        sys.exit(subprocess.call([*command, "hushgate._native"], cwd=folder, env=settings))
