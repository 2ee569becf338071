"""The Kubernetes objects of a build, and what a real API server makes of them."""

import base64
import copy
import fnmatch
import itertools
import json
import re
import secrets
import socket
import ssl
import subprocess
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress

import hushgate
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hushgate._native import VERSION
from hushgate.host.runtimes.gramine import enclave_size
from hushgate.host.runtimes.launch import Launch
from hushgate.trial import local

from tests.support.paths import ROOT
from tests.support.sites import FUNCTIONS, SMALL_STORE, SOURCES, eventually

PROGRAMS = ROOT / "target" / "kubernetes" / "bin"
SETTINGS = {
    "gramine": 'image = "hushgate:1"\naesmd_image = "aesmd:1"\nstorage_class = "fast"',
    "software": 'image = "hushgate:1"\nruntime = "software"\nservice_type = "NodePort"',
}
COLLECTIONS = {
    "Service": "api/v1/namespaces/{}/services",
    "Pod": "api/v1/namespaces/{}/pods",
    "PersistentVolumeClaim": "api/v1/namespaces/{}/persistentvolumeclaims",
    "PodDisruptionBudget": "apis/policy/v1/namespaces/{}/poddisruptionbudgets",
    "StatefulSet": "apis/apps/v1/namespaces/{}/statefulsets",
}


def objects(site, settings, tables=FUNCTIONS + SMALL_STORE):
    site.build(f"{tables}[kubernetes]\n{settings}", top="replicas = 2")
    return json.loads((site.out / "host" / "kubernetes.json").read_text())["items"]


def of(program, items):
    return [it for it in items if it["metadata"]["labels"]["app.kubernetes.io/name"] == program]


def container_of(stateful_set):
    (container,) = stateful_set["spec"]["template"]["spec"]["containers"]
    return container


def test_three_keepers_are_on_three_machines_and_no_amendment_restarts_them(site):
    items = objects(site, SETTINGS["gramine"])
    *services, keepers, budget = of("hushgate-keeper", items)
    spec = keepers["spec"]
    ((apart,),) = spec["template"]["spec"]["affinity"]["podAntiAffinity"].values()
    assert (spec["replicas"], apart["topologyKey"]) == (3, "kubernetes.io/hostname")
    assert apart["labelSelector"] == budget["spec"]["selector"] == spec["selector"]
    assert spec["selector"] != items[-1]["spec"]["selector"]
    assert (spec["updateStrategy"]["type"], budget["spec"]["maxUnavailable"]) == ("OnDelete", 1)
    named = {
        f"--keeper={it['metadata']['name']}:{it['spec']['ports'][0]['port']}" for it in services
    }
    assert len(named) == 3 and named < {*container_of(items[-1])["args"]}
    assert "sgx.intel.com/epc" in container_of(keepers)["resources"]["limits"]
    without = objects(site, SETTINGS["gramine"], f"{FUNCTIONS}[store]\nsize = 0\n")
    assert "keeper" not in json.dumps(without)


def test_each_replica_has_a_volume_an_endpoint_and_the_sgx_devices(site):
    _, *services, stateful_set = of("hushgate", objects(site, SETTINGS["gramine"]))
    pods = [it["spec"]["selector"]["statefulset.kubernetes.io/pod-name"] for it in services]
    assert (pods, stateful_set["spec"]["replicas"]) == (["hushgate-0", "hushgate-1"], 2)
    assert {port["protocol"] for it in services for port in it["spec"]["ports"]} == {"UDP"}
    (claim,) = stateful_set["spec"]["volumeClaimTemplates"]
    needed = json.loads((site.out / "host" / "launch.json").read_text())["store_bytes"]
    assert int(claim["spec"]["resources"]["requests"]["storage"].removesuffix("Mi")) << 20 > needed
    pod = stateful_set["spec"]["template"]["spec"]
    (evaluator,), (aesmd,) = pod["containers"], pod["initContainers"]
    assert aesmd["restartPolicy"] == "Always" and "aesm.socket" in str(aesmd["startupProbe"])
    limits, enclave = evaluator["resources"]["limits"], enclave_size(Launch.read(site.out / "host"))
    assert (limits["sgx.intel.com/enclave"], limits["sgx.intel.com/epc"]) == (
        "1",
        f"{enclave >> 20}Mi",
    )
    assert "sgx.intel.com/provision" in aesmd["resources"]["limits"]


def test_nothing_in_the_containers_context_holds_a_key(site):
    objects(site, SETTINGS["gramine"])
    keys = [base64.b64decode(file.read_text()) for file in site.folder.glob("*.key")]
    keys.append((site.out / "provider" / "disk.img.key").read_bytes())
    files = {
        file.name: file.read_bytes() for file in (site.out / "host").glob("*") if file.is_file()
    }
    assert {"Containerfile", "kubernetes.json"} < files.keys()
    for key in keys:
        for form in (key, key.hex().encode(), base64.b64encode(key)):
            assert not any(form in content for content in files.values())


def test_the_containers_command_and_probe_work_on_the_files_that_it_copies(site):
    items = objects(site, SETTINGS["software"])
    container, keeper = container_of(items[-1]), container_of(of("hushgate-keeper", items)[-2])
    recipe = (site.out / "host" / "Containerfile").read_text().splitlines()
    *copied, target = next(line for line in recipe if line.startswith("COPY")).split()[2:]
    (site.folder / "image").mkdir()
    for name in copied:
        site.copy_store(f"out/host/{name}", f"image/{name}")
    addresses = [local.free_endpoint() for _ in range(3)]
    here = {target.rstrip("/"): "image", "/store/store.img": "store.img"}
    here |= {"0.0.0.0:51820": site.endpoint, "127.0.0.1:51820": site.endpoint}
    for option, (index, address) in itertools.product(("keeper", "join"), enumerate(addresses)):
        here[f"--{option}=hushgate-keeper-{index}:51821"] = f"--{option}={address}"
    run, probe, keep = (
        [here.get(word, word) for word in words]
        for words in (
            container["args"],
            container["livenessProbe"]["exec"]["command"][1:],
            keeper["args"],
        )
    )

    def probed():
        done = subprocess.run([*local.HUSHGATE, *probe, "--timeout=60"], capture_output=True)
        return done.returncode, done.stdout + done.stderr

    with ExitStack() as stack:
        for line in [
            *(" ".join(keep).replace("0.0.0.0:51821", it) for it in addresses),
            " ".join(run),
        ]:
            stack.enter_context(site.spawn("nobody", line))
        assert probed() == (0, b"")
        with site.provision().provider() as provider:
            eventually(lambda: provider.status()["live_keepers"] == 3)
        assert probed() == (0, b"")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('image = "hushgate:1"', "give aesmd_image"),
        ('image = "a\\nb: c"\nruntime = "software"', "kubernetes.image"),
        ('image = "a"\nruntime = "software"\nname = "Not_A_Label"', "kubernetes.name"),
    ],
)
def test_bad_settings_are_named(site, settings, cause):
    with pytest.raises(hushgate.HushgateError, match=cause):
        objects(site, settings)


def test_a_store_that_outgrows_its_volume_is_refused_with_the_steps(site):
    large = FUNCTIONS + '[store]\nsize = "20 GiB"\n'
    with pytest.raises(hushgate.HushgateError, match=r"volume_size.*kubectl delete statefulset"):
        objects(site, SETTINGS["software"], large)
    assert not site.out.exists()
    *_, stateful_set = objects(site, SETTINGS["software"] + '\nvolume_size = "60 GiB"', large)
    assert "61440Mi" in str(stateful_set["spec"]["volumeClaimTemplates"])


def test_the_containerfile_takes_one_of_all_the_wheels(site):
    objects(site, SETTINGS["software"])
    recipe = (site.out / "host" / "Containerfile").read_text()
    systems = ["manylinux_2_28_aarch64", "manylinux_2_28_x86_64", "win_amd64"]
    systems += ["macosx_11_0_arm64", "macosx_10_12_x86_64"]
    names = [f"hushgate-{v}-cp311-abi3-{it}.whl" for v in (VERSION, "0.0.1") for it in systems]
    release = re.search(r"^ARG RELEASE=(.*)", recipe, re.MULTILINE)[1]
    pattern = re.search(r"/wheels/(\S+\.whl)", recipe)[1].replace("${RELEASE}", release)
    assert fnmatch.filter(names, pattern) == [names[1]]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """Posts an object, under strict validation. Returns the status, the warnings and the body."""
    if not all((PROGRAMS / name).exists() for name in ("etcd", "kube-apiserver")):
        pytest.skip(
            "etcd and kube-apiserver are absent; `make test-slow` needs micromamba for them"
        )
    folder, token, port = tmp_path_factory.mktemp("api"), secrets.token_hex(16), free_port()
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens").write_text(f"{token},tester,1,system:masters\n")
    (folder / "signer").write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    commands = [
        f"""etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls={clients}
        --advertise-client-urls={clients} --listen-peer-urls={peers}
        --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}""",
        f"""kube-apiserver --etcd-servers={clients} --cert-dir=. --token-auth-file=tokens
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
        --service-account-key-file=signer --service-account-signing-key-file=signer
        --service-account-issuer=test --disable-admission-plugins=ServiceAccount""",
    ]

    def call(path, body=None, applies=False):
        kind = "application/apply-patch+yaml" if applies else "application/json"
        request = urllib.request.Request(
            f"https://127.0.0.1:{port}/{path}?fieldValidation=Strict&fieldManager=test",
            body and json.dumps(body).encode(),
            {"Authorization": f"Bearer {token}", "Content-Type": kind},
            method="PATCH" if applies else None,
        )
        context = ssl.create_default_context(cafile=folder / "apiserver.crt")
        handlers = [urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)]
        try:
            response = urllib.request.build_opener(*handlers).open(request, timeout=60)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.headers.get_all("Warning"), response.read().decode()

    def is_ready():
        assert all(it.poll() is None for it in servers), (folder / "log").read_text()[-2000:]
        with suppress(OSError):
            return call("readyz")[0] == 200

    with ExitStack() as stack, (folder / "log").open("w") as log:
        servers = []
        for name, *options in map(str.split, commands):
            server = subprocess.Popen([PROGRAMS / name, *options], cwd=folder, stderr=log)
            servers.append(stack.enter_context(server))
            stack.callback(server.kill)
        eventually(is_ready, seconds=100)
        yield call


@pytest.mark.slow
@pytest.mark.parametrize("runtime", SETTINGS)
def test_a_real_api_server_accepts_them_under_the_restricted_profile(site, api, runtime):
    def post(item):
        return api(COLLECTIONS[item["kind"]].format(runtime), item)

    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    assert api("api/v1/namespaces", {"metadata": {"name": runtime, "labels": labels}})[0] == 201
    *services, stateful_set = objects(site, SETTINGS[runtime])
    # The profile is enforced on pods, so make the one that the controller would.
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
    claim |= stateful_set["spec"]["volumeClaimTemplates"][0]
    pod = {"apiVersion": "v1", "kind": "Pod"} | copy.deepcopy(stateful_set["spec"]["template"])
    pod["metadata"]["name"] = "hushgate-0"
    pod["spec"]["volumes"].append(
        {"name": "store", "persistentVolumeClaim": {"claimName": "store"}}
    )
    template = of("hushgate-keeper", services)[-2]["spec"]["template"]
    keeper = {"apiVersion": "v1", "kind": "Pod"} | copy.deepcopy(template)
    keeper["metadata"]["name"] = "hushgate-keeper-0"
    for item in [*services, stateful_set, claim, pod, keeper]:
        status, warnings, body = post(item)
        assert (status, warnings) == (201, None), body

    pod["spec"]["securityContext"]["runAsNonRoot"] = False
    assert "violates PodSecurity" in post(pod)[2]
    stateful_set["spec"]["replica"] = 2
    assert "unknown field" in post(stateful_set)[2]


@pytest.mark.slow
def test_a_real_api_server_takes_each_upgrade_and_has_new_pods_to_make(site, api):
    assert api("api/v1/namespaces", {"metadata": {"name": "upgrades"}})[0] == 201

    def applied(tables):
        for item in objects(site, SETTINGS["gramine"], tables):
            path = f"{COLLECTIONS[item['kind']].format('upgrades')}/{item['metadata']['name']}"
            status, _, body = api(path, item, applies=True)
            assert status in (200, 201), body
        return json.loads(body)["spec"]["template"]

    first = applied(FUNCTIONS + SMALL_STORE)
    assert applied(FUNCTIONS + SMALL_STORE) == first
    site.write("sources.py", SOURCES.replace("a == b", "a != b"))
    changed = applied(FUNCTIONS + SMALL_STORE)
    assert changed != first and changed["spec"]["containers"][0]["imagePullPolicy"] == "Always"
    assert applied(FUNCTIONS + SMALL_STORE.replace("2 MiB", "2 GiB")) != changed
