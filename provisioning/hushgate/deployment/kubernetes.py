"""Kubernetes objects for the host's folder of a build. They are made from public values alone."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ByteSize, ConfigDict, Field, model_validator

from hushgate import _native, installation
from hushgate.attestation.sizes import SIZES, enclave_for
from hushgate.deployment.layout import Layout
from hushgate.deployment.memory import Memory
from hushgate.errors import HushgateError
from hushgate.manifest import Manifest
from hushgate.saving import update

_PORT = 51820
# The Containerfile's user.
_USER = 10001
_MIB = 1 << 20
# Python, which starts the runtime and runs each probe.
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
    service_type: Literal["LoadBalancer", "NodePort", "ClusterIP"] = "LoadBalancer"
    storage_class: Reference | None = None
    volume_size: Annotated[ByteSize, Field(gt=0, lt=1 << 63)] = ByteSize(10 << 30)
    """A StatefulSet's claims cannot change, so this does not follow the store's size."""
    cores: Annotated[int, Field(strict=True, ge=1, le=17)] = 2

    @model_validator(mode="after")
    def _has_quoting_service(self) -> Self:
        if self.runtime == "gramine" and not self.aesmd_image:
            raise ValueError("Gramine gets quotes from Intel's aesmd, so give aesmd_image")
        return self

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
        template={"metadata": metadata, "spec": _pod(memory, settings)},
        volumeClaimTemplates=[_claim(settings)],
    )
    return [headless, *endpoints, stateful_set]


def _object(version: str, kind: str, name: str, labels: Json, /, **spec: Any) -> Json:
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def _labels(settings: Kubernetes) -> Json:
    return {"app.kubernetes.io/name": "hushgate", "app.kubernetes.io/instance": settings.name}


def _claim(settings: Kubernetes) -> Json:
    size = _mib(settings.volume_size)
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    chosen = {"storageClassName": settings.storage_class} if settings.storage_class else {}
    return {"metadata": {"name": "store"}, "spec": spec | chosen}


def _pod(memory: Memory, settings: Kubernetes) -> Json:
    evaluator, sidecars, scratch = _evaluator(memory, settings), [], ["tmp"]
    if settings.runtime == "gramine":
        # The restricted profile forbids the host's aesmd socket, so each pod brings its own.
        devices = {"sgx.intel.com/enclave": "1", "sgx.intel.com/provision": "1"}
        limits = devices | {"sgx.intel.com/epc": "1Mi", "cpu": "100m", "memory": "256Mi"}
        aesmd = _container("aesmd", settings.aesmd_image, limits, {"tmp": "/tmp"})
        # Gramine exits if aesmd is not up, so the evaluator waits for this probe.
        listens = {"command": ["/bin/sh", "-c", "test -S /var/run/aesmd/aesm.socket"]}
        started = {"exec": listens, "periodSeconds": 1, "failureThreshold": 120}
        sidecars.append(aesmd | {"restartPolicy": "Always", "startupProbe": started})
        scratch.append("aesmd")
        for container in (evaluator, aesmd):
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
        "containers": [evaluator],
        "volumes": [{"name": name, "emptyDir": {"medium": "Memory"}} for name in scratch],
    }


def _evaluator(memory: Memory, settings: Kubernetes) -> Json:
    on_sgx = settings.runtime == "gramine"
    # All of an enclave is added at its start, and what the machine pages out of it is memory.
    size = (enclave_for(memory.total) or SIZES[-1]) if on_sgx else memory.total
    limits = {"cpu": str(settings.cores), "memory": _mib(_TOOLS_BYTES + size)}
    limits |= {"sgx.intel.com/enclave": "1", "sgx.intel.com/epc": _mib(size)} if on_sgx else {}
    # Alive means ready: a replica must be in reach to be provisioned at all.
    probe = {
        "exec": {"command": ["hushgate", "probe", f"127.0.0.1:{_PORT}"]},
        "periodSeconds": 10,
        "timeoutSeconds": 10,
    }
    arguments = ["run", "/srv/host", "--listen", f"0.0.0.0:{_PORT}", "--store", "/store/store.img"]
    return _container("evaluator", settings.image, limits, {"store": "/store", "tmp": "/tmp"}) | {
        "imagePullPolicy": settings.image_pull_policy,
        "args": [*arguments, "--runtime", settings.runtime],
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
