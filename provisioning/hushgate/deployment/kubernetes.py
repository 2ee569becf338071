"""Kubernetes objects for the host's folder of a build. They are made from public values alone."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ByteSize, ConfigDict, Field, model_validator

from hushgate import _native, installation
from hushgate.attestation.sizes import KEEPER, SIZES, enclave_for
from hushgate.deployment.byte_sizes import Size
from hushgate.deployment.layout import Layout
from hushgate.deployment.memory import Memory
from hushgate.errors import HushgateError
from hushgate.manifest import Manifest
from hushgate.saving import update

_PORT, _KEEPER_PORT = 51820, 51821
_KEEPERS = 3
# Time for a new keeper to start and take the vote of the one that it replaces.
_JOINING_SECONDS = 120
# The Containerfile's user.
_USER = 10001
_MIB = 1 << 20
# Python, which watches the runtime and runs each probe.
_TOOLS_BYTES = 256 * _MIB

Json = dict[str, Any]
# A StatefulSet's name must leave room for the suffix in its pods' labels.
Label = Annotated[str, Field(pattern="^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$")]
Reference = Annotated[str, Field(pattern=r"^[!-~]+$")]


class Kubernetes(BaseModel):
    """The [kubernetes] table of deployment.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    image: Reference
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "Always"
    """A node that kept an earlier image of the same tag would serve the earlier deployment."""
    name: Label = "hushgate"
    runtime: Literal["gramine", "software"] = "gramine"
    aesmd_image: Reference | None = None
    collateral: Reference = "https://api.trustedservices.intel.com"
    """Under Gramine, keepers and evaluators attest each other with it."""
    self_signed_pccs: Annotated[bool, Field(strict=True)] = False
    service_type: Literal["LoadBalancer", "NodePort", "ClusterIP"] = "LoadBalancer"
    storage_class: Reference | None = None
    volume_size: Size = ByteSize(10 << 30)
    """A StatefulSet's claims cannot change, so this does not follow the store's size."""
    cores: Annotated[int, Field(strict=True, ge=1, le=17)] = 2

    @model_validator(mode="after")
    def _has_quoting_service(self) -> Self:
        if self.runtime == "gramine" and not self.aesmd_image:
            raise ValueError("Gramine gets quotes from Intel's aesmd, so give aesmd_image")
        return self

    @property
    def keepers_name(self) -> str:
        return f"{self.name[:45].rstrip('-')}-keeper"

    def check_volume(self, manifest: Manifest) -> None:
        # Room for the file system's own tables, and for Gramine's folder.
        journal = _native.journal_file_bytes(manifest.store.journal_bytes) * manifest.has_store
        needed = (manifest.store_geometry().file_bytes + journal) * 11 // 10 + 64 * _MIB
        if needed > self.volume_size:
            raise HushgateError(
                f"the store needs a volume of {_mib(needed)}B, and kubernetes.volume_size is "
                f"{_mib(self.volume_size)}B; raise that. Kubernetes cannot change it in a "
                f"StatefulSet that exists, so first run `kubectl delete statefulset {self.name}`, "
                "which keeps the volumes"
            )


def write(layout: Layout, manifest: Manifest, memory: Memory, settings: Kubernetes | None) -> None:
    """JSON is YAML to kubectl, and keeps every value the text that it is."""
    objects, containerfile = layout.host / "kubernetes.json", layout.host / "Containerfile"
    if settings:
        listed = {"apiVersion": "v1", "kind": "List", "items": _objects(manifest, memory, settings)}
        update(objects, json.dumps(listed, indent=2) + "\n")
        recipe = (installation.TEMPLATES / "Containerfile").read_text("utf-8")
        update(containerfile, recipe.replace("ARG RELEASE\n", f"ARG RELEASE={_native.VERSION}\n"))


def _objects(manifest: Manifest, memory: Memory, settings: Kubernetes) -> list[Json]:
    name, labels = settings.name, _labels(settings)
    port = {"name": "wireguard", "protocol": "UDP", "port": _PORT}
    # One address for each replica: a balancer in front of all would scatter a job's rows.
    endpoints = [
        _object(
            "v1",
            "Service",
            pod,
            labels,
            type=settings.service_type,
            selector={"statefulset.kubernetes.io/pod-name": pod},
            ports=[port],
        )
        for pod in (f"{name}-{index}" for index in range(manifest.replicas))
    ]
    headless = _object(
        "v1", "Service", name, labels, clusterIP="None", selector=labels, ports=[port]
    )
    # Pods are replaced only if their template changes.
    metadata = {"labels": labels, "annotations": {"hushgate/manifest": manifest.hash}}
    stateful_set = _object(
        "apps/v1",
        "StatefulSet",
        name,
        labels,
        serviceName=name,
        replicas=manifest.replicas,
        podManagementPolicy="Parallel",
        selector={"matchLabels": labels},
        template={
            "metadata": metadata,
            "spec": _pod(_evaluator(manifest, memory, settings), settings),
        },
        volumeClaimTemplates=[_claim(settings)],
    )
    keepers = _keepers(settings) if manifest.has_store else []
    return [*keepers, headless, *endpoints, stateful_set]


def _keepers(settings: Kubernetes) -> list[Json]:
    """All replicas share them."""
    name, labels = settings.keepers_name, _labels(settings, "hushgate-keeper")
    port = {"name": "wireguard", "protocol": "UDP", "port": _KEEPER_PORT}
    # A name is looked up once, so each keeper needs an address that outlasts its pod.
    addresses = [
        _object(
            "v1",
            "Service",
            pod,
            labels,
            selector={"statefulset.kubernetes.io/pod-name": pod},
            publishNotReadyAddresses=True,
            ports=[port],
        )
        for pod in (f"{name}-{index}" for index in range(_KEEPERS))
    ]
    chosen = {"matchLabels": labels}
    apart = [{"labelSelector": chosen, "topologyKey": "kubernetes.io/hostname"}]
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}
    pod = _pod(_keeper(settings), settings) | {"affinity": affinity}
    stateful_set = _object(
        "apps/v1",
        "StatefulSet",
        name,
        labels,
        serviceName=name,
        replicas=_KEEPERS,
        podManagementPolicy="Parallel",
        # Their state is in memory, so no change of the deployment may restart them.
        updateStrategy={"type": "OnDelete"},
        selector=chosen,
        template={"metadata": {"labels": labels}, "spec": pod},
    )
    budget = _object(
        "policy/v1", "PodDisruptionBudget", name, labels, maxUnavailable=1, selector=chosen
    )
    return [*addresses, stateful_set, budget]


def _object(version: str, kind: str, name: str, labels: Json, /, **spec: Any) -> Json:
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def _labels(settings: Kubernetes, program: str = "hushgate") -> Json:
    return {"app.kubernetes.io/name": program, "app.kubernetes.io/instance": settings.name}


def _claim(settings: Kubernetes) -> Json:
    size = _mib(settings.volume_size)
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    chosen = {"storageClassName": settings.storage_class} if settings.storage_class else {}
    return {"metadata": {"name": "store"}, "spec": spec | chosen}


def _pod(main: Json, settings: Kubernetes) -> Json:
    sidecars, scratch = [], ["tmp"]
    if settings.runtime == "gramine":
        # The restricted profile forbids the host's aesmd socket, so each pod brings its own.
        devices = {"sgx.intel.com/enclave": "1", "sgx.intel.com/provision": "1"}
        limits = devices | {"sgx.intel.com/epc": "1Mi", "cpu": "100m", "memory": "256Mi"}
        aesmd = _container("aesmd", settings.aesmd_image, limits, {"tmp": "/tmp"})
        # Gramine exits if aesmd is not up, so the main container waits for this probe.
        listens = {"command": ["/bin/sh", "-c", "test -S /var/run/aesmd/aesm.socket"]}
        started = {"exec": listens, "periodSeconds": 1, "failureThreshold": 120}
        sidecars.append(aesmd | {"restartPolicy": "Always", "startupProbe": started})
        scratch.append("aesmd")
        for container in (main, aesmd):
            container["volumeMounts"].append({"name": "aesmd", "mountPath": "/var/run/aesmd"})
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "fsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        **({"initContainers": sidecars} if sidecars else {}),
        "containers": [main],
        "volumes": [{"name": name, "emptyDir": {"medium": "Memory"}} for name in scratch],
    }


def _limits(settings: Kubernetes, cores: str, size: int) -> Json:
    """All of an enclave is added at its start, and what the machine pages out of it is memory."""
    limits = {"cpu": cores, "memory": _mib(_TOOLS_BYTES + size)}
    of_sgx = {"sgx.intel.com/enclave": "1", "sgx.intel.com/epc": _mib(size)}
    return limits | of_sgx if settings.runtime == "gramine" else limits


def _with_keepers(settings: Kubernetes, option: str) -> list[str]:
    names = (f"{settings.keepers_name}-{index}" for index in range(_KEEPERS))
    options = [f"{option}={name}:{_KEEPER_PORT}" for name in names]
    if settings.runtime == "gramine":
        options.append(f"--collateral={settings.collateral}")
        options += ["--self-signed-pccs"] * settings.self_signed_pccs
    return options


def _keeper(settings: Kubernetes) -> Json:
    arguments = ["keeper", "/srv/host", "--listen", f"0.0.0.0:{_KEEPER_PORT}"]
    limits = _limits(settings, "1", KEEPER)
    return _container("keeper", settings.image, limits, {"tmp": "/tmp"}) | {
        "imagePullPolicy": settings.image_pull_policy,
        "args": [*arguments, "--runtime", settings.runtime, *_with_keepers(settings, "--join")],
        "ports": [{"name": "wireguard", "protocol": "UDP", "containerPort": _KEEPER_PORT}],
        # Until it is ready, the disruption budget lets no other keeper be evicted.
        "readinessProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": _JOINING_SECONDS},
    }


def _evaluator(manifest: Manifest, memory: Memory, settings: Kubernetes) -> Json:
    on_sgx = settings.runtime == "gramine"
    size = (enclave_for(memory.total) or SIZES[-1]) if on_sgx else memory.total
    limits = _limits(settings, str(settings.cores), size)
    keepers = _with_keepers(settings, "--keeper") if manifest.has_store else []
    # Alive means ready: a replica must be in reach to be provisioned at all.
    probe = {
        "exec": {"command": ["hushgate", "probe", f"127.0.0.1:{_PORT}"]},
        "periodSeconds": 10,
        "timeoutSeconds": 10,
    }
    arguments = ["run", "/srv/host", "--listen", f"0.0.0.0:{_PORT}", "--store", "/store/store.img"]
    return _container("evaluator", settings.image, limits, {"store": "/store", "tmp": "/tmp"}) | {
        "imagePullPolicy": settings.image_pull_policy,
        "args": [*arguments, "--runtime", settings.runtime, *keepers],
        # More threads than the quota has cores would get the ticking one throttled.
        "env": [{"name": "HUSHGATE_WORKERS", "value": str(settings.cores - 1)}],
        "ports": [{"name": "wireguard", "protocol": "UDP", "containerPort": _PORT}],
        "startupProbe": probe | {"failureThreshold": 60},
        "livenessProbe": probe | {"failureThreshold": 6},
    }


def _container(name: str, image: str | None, limits: Json, mounts: dict[str, str]) -> Json:
    return {
        "name": name,
        "image": image,
        "resources": {"requests": limits, "limits": limits},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [{"name": volume, "mountPath": path} for volume, path in mounts.items()],
    }


def _mib(size: int) -> str:
    return f"{-(-size // _MIB)}Mi"
