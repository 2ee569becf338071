"""What a real SGX machine brings, as mocks under the test root: quotes, a PCCS and a package."""

import hashlib
import io
import json
import os
import runpy
import socketserver
import ssl
import struct
import subprocess
import tarfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit
from urllib.parse import quote as escaped

import pyarrow
from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import serialization
from hushgate._native import least_evaluation
from hushgate.host.runtimes import gramine

from tests.support.paths import ROOT

HERE = Path(__file__).parent
test_root = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/make_test_root.py")))
_CA = x509.BasicConstraints(ca=True, path_length=0)
_LEAF = x509.BasicConstraints(ca=False, path_length=None)
ROOT = test_root.certify("root", None, x509.BasicConstraints(ca=True, path_length=1))
AUTHORITY, SIGNER = (
    test_root.certify(*it) for it in (("authority", ROOT, _CA), ("collateral", ROOT, _LEAF))
)
INTEL_QE_VENDOR = bytes.fromhex("939a7233f79c4ca9940a0db3957f0607")
TODAYS = least_evaluation(int(time.time()))
"""The oldest TCB evaluation that still counts."""


class Server:
    """One machine of a model that, like Intel's real samples, can never be UpToDate."""

    def __init__(self, fmspc="00606A000000", number=1):
        self.fmspc, der, fields = fmspc, asn1.encode_der, test_root.sgx_fields
        versions = fields(f"{test_root.SGX}.2", [der(0)] * 17 + [der(bytes(16))])
        flags = fields(f"{test_root.SGX}.7", [der(True)] * 3)
        identity = [der(bytes([number] * 16)), versions, der(bytes(2)), der(bytes.fromhex(fmspc))]
        scalable = bytes.fromhex("0a0101")
        content = fields(test_root.SGX, [*identity, scalable, der(bytes(16)), flags])
        extension = x509.UnrecognizedExtension(x509.ObjectIdentifier(test_root.SGX), content)
        own = test_root.certify(f"machine {number}", AUTHORITY, extension)
        self.certificates = test_root.chain(own, AUTHORITY, ROOT)
        self.certification = test_root.certification(own, self.certificates)

    def quote(self, measurement, report_data=bytes(64), mark=b"HUSHGATE SIMULATION\0"):
        report = bytes(48) + b"\x05".ljust(16, b"\0") + bytes.fromhex(measurement)
        signed = struct.pack("<HH8x", 3, 2) + INTEL_QE_VENDOR + mark
        signed += report.ljust(320, b"\0") + report_data
        rest = test_root.sign(test_root.key_for("attestation"), signed) + self.certification
        return signed + struct.pack("<I", len(rest)) + rest

    def collateral(self, evaluation=TODAYS):
        statements = test_root.statements()
        (level,) = statements["tcb_info"]["tcbLevels"]
        best = {**level, "tcb": level["tcb"] | {"pcesvn": 1}}
        levels = [
            best | {"tcbStatus": "SWHardeningNeeded", "advisoryIDs": ["INTEL-SA-00615"]},
            level
            | {
                "tcbStatus": "ConfigurationAndSWHardeningNeeded",
                "advisoryIDs": ["INTEL-SA-00289", "INTEL-SA-00615"],
            },
        ]
        statements["tcb_info"] |= {"fmspc": self.fmspc, "tcbLevels": levels}
        for statement in statements.values():
            statement["tcbEvaluationDataNumber"] = evaluation
        return test_root.collateral(ROOT, AUTHORITY, SIGNER, statements)


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def quoting_service(folder, machine, measurement):
    """Its `settings` make an evaluator ask it. It can be made slow, to fail, or to hang."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            report_data = self.rfile.read(64)
            service.asked += 1
            service.awake.wait()
            time.sleep(service.delay)
            if report_data and not service.fails:
                self.wfile.write(machine.quote(service.measurement, report_data))

    folder.mkdir()
    (folder / "attestation_type").write_text("dcap")
    (folder / "my_target_info").write_bytes(bytes.fromhex(measurement).ljust(512, b"\0"))
    library = folder / "mock.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, HERE / "mock_attestation.c"], check=True
    )
    # A socket's path has a limit of about 100 bytes.
    descriptor = os.open(folder, os.O_PATH)
    service = socketserver.UnixStreamServer(f"/proc/self/fd/{descriptor}/aesm.socket", Handler)
    os.close(descriptor)
    service.asked, service.delay, service.fails, service.measurement = 0, 0, False, measurement
    service.settings = {"LD_PRELOAD": str(library), "MOCK_ATTESTATION": str(folder)}
    service.awake = threading.Event()
    service.awake.set()
    with serving(service):
        try:
            yield service
        finally:
            service.awake.set()


@contextmanager
def pccs(folder, collateral, early=None):
    """A PCCS as it is installed: HTTPS alone, with a certificate that nobody has signed."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            url = urlsplit(self.path)
            query = dict(parse_qsl(url.query))
            edition = server.early if query.get("update") == "early" else server.collateral
            answers = _answers(edition, server.is_intels) if edition else {}
            found = answers.get(url.path.removeprefix("/sgx/certification/v4/"))
            if not found or query.get("fmspc", "") not in edition["tcb_info"]:
                return self.send_error(404)
            self.send_response(200)
            for header, name in found[1].items():
                self.send_header(f"{header}-Issuer-Chain", escaped(edition[f"{name}_issuer_chain"]))
            self.end_headers()
            self.wfile.write(found[0].replace(*server.tampering))

        def log_message(self, *_):
            pass

    own, file = test_root.certify("PCCS", None, _LEAF), folder / "pccs.pem"
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    key = own.key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    file.write_bytes(key + own.certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.collateral, server.early, server.is_intels = collateral, early, False
    server.asked, server.tampering = [], (b"", b"")
    server.url = f"https://127.0.0.1:{server.server_port}"
    with serving(server):
        yield server


def _answers(saved, is_intels):
    def signed(field, name):
        return f'{{"{field}":{saved[name]},"signature":"{saved[f"{name}_signature"]}"}}'.encode()

    root_list = saved["root_ca_crl"]
    return {
        "pckcrl": (bytes.fromhex(saved["pck_crl"]), {"SGX-PCK-CRL": "pck_crl"}),
        "tcb": (signed("tcbInfo", "tcb_info"), {"TCB-Info": "tcb_info"}),
        "qe/identity": (
            signed("enclaveIdentity", "qe_identity"),
            {"SGX-Enclave-Identity": "qe_identity"},
        ),
        **(
            {"/root.der": (bytes.fromhex(root_list), {})}
            if is_intels
            else {"rootcacrl": (root_list.encode(), {})}
        ),
    }


_OFFSETS = {
    "SSA_FRAME_SIZE": 4096,
    "SSA_FRAME_NUM": 2,
    "ENCLAVE_STACK_SIZE": 4096,
    "ENCLAVE_SIG_STACK_SIZE": 4096,
    "MMAP_MIN_ADDR": 0x10000,
    "STACK_PROTECTOR_CANARY_DEFAULT": 7,
    "SGX_GPR_SIZE": 184,
}
_FIELDS = """TCS_OSSA TCS_NSSA TCS_OENTRY TCS_OGS_BASE TCS_OFS_LIMIT TCS_OGS_LIMIT SGX_COMMON_SELF
SGX_COMMON_STACK_PROTECTOR_CANARY SGX_ENCLAVE_SIZE SGX_TCS_OFFSET SGX_INITIAL_STACK_ADDR SGX_SSA
SGX_SIG_STACK_LOW SGX_SIG_STACK_HIGH SGX_GPR SGX_MANIFEST_SIZE SGX_HEAP_MIN SGX_HEAP_MAX"""


def package_files():
    """Made-up files where Gramine's package has its own. Any ELF file will do for its loader."""
    offsets = _OFFSETS | {name: 8 * index for index, name in enumerate(_FIELDS.split())}
    folder = "usr/lib/x86_64-linux-gnu/gramine"
    libraries = ("ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6")
    return {
        "usr/lib/python3/dist-packages/_graminelibos_offsets.py": "".join(
            f"{name} = {value:#x}\n" for name, value in offsets.items()
        ).encode(),
        f"{folder}/sgx/libpal.so": Path("/bin/true").read_bytes(),
        f"{folder}/direct/libpal.so": b"not measured",
        f"{folder}/libsysdb.so": b"the library operating system",
        **{f"{folder}/runtime/glibc/{name}": name.encode() for name in libraries},
    }


def write_package(path, files, compression="xz"):
    """A .deb file, as the options that name it."""
    payload = io.BytesIO()
    with tarfile.open(fileobj=payload, mode="w:xz" if compression == "xz" else "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    data = payload.getvalue()
    data = pyarrow.compress(data, "zstd", asbytes=True) if compression == "zst" else data
    members = {"debian-binary": b"2.0\n", "control.tar": b"odd", f"data.tar.{compression}": data}
    path.write_bytes(
        b"!<arch>\n"
        + b"".join(
            f"{name:48}{len(it):<10}`\n".encode() + it + b"\n" * (len(it) % 2)
            for name, it in members.items()
        )
    )
    return {
        "gramine_package": path,
        "gramine_sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
    }


# Each enclave has a quoting service of its own, since the mock's quotes have one measurement.
_LAUNCHER = """#!/bin/sh
LIBPAL_PATH={prefix}/usr/lib/x86_64-linux-gnu/gramine/sgx/libpal.so
export HUSHGATE_KEEPER=$(sed -n 's/^HUSHGATE_KEEPER = "\\(.*\\)"/\\1/p' "$1.manifest")
[ "$HUSHGATE_KEEPER" = none ] && device={keeper} || device={evaluator}
shift; LD_PRELOAD=$device/mock.so MOCK_ATTESTATION=$device exec ./program "$@"
"""


def install(prefix, evaluator, keeper):
    """A made-up Gramine whose enclaves use those quoting services. Gives the setting to find it."""
    for name, content in package_files().items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_bytes(content)
    (launcher := prefix / "usr/bin/gramine-sgx").parent.mkdir()
    devices = {"evaluator": evaluator, "keeper": keeper}
    folders = {name: it.settings["MOCK_ATTESTATION"] for name, it in devices.items()}
    launcher.write_text(_LAUNCHER.format(prefix=prefix, **folders))
    launcher.chmod(0o755)
    return {"PATH": f"{launcher.parent}:{os.environ['PATH']}"}


def pretend_device_and_signer():
    """In the process of a command that uses that Gramine."""
    gramine.SGX_DEVICE = Path(os.devnull)
    gramine._signed = lambda *_: "unsigned"


def table_in(refusal):
    """What a user would paste."""
    return refusal[refusal.index("[attestation]") :]


def saved(path, content):
    path.write_text(json.dumps(content))
    return path
