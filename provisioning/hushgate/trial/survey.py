"""A wage survey among 30 employers, narrated, with all that goes wrong in a real one."""

import csv
import logging

import numpy as np

from hushgate.party import connect
from hushgate.trial.demo import Demo
from hushgate.trial.relay import Relay

_EMPLOYERS = [f"employer-{number:02}" for number in range(1, 31)]
_ABSENT = ("employer-07", "employer-18", "employer-26")
_CAPACITY = 1000
_MEAN_WAGES = {"care": 31_000, "engineering": 68_000, "office": 42_000, "sales": 47_000}
_JOB = ["survey", "--job", "2026"]
_SOURCE = """\
from hushgate.authoring import Category, Range, count, mean, statistics


@statistics
def survey(role: Category(["care", "engineering", "office", "sales"]), wage: Range(0, 150_000)):
    return {"staff": count(by=role), "mean_wage": round(mean(wage, by=role))}
"""
_DEPLOYMENT = """\
provider = "{provider}"

[parties]
{parties}

[functions.survey]
circuit = "survey.py"
rows = {{ {rows} }}
outputs = {{ staff = "organiser", mean_wage = "organiser" }}
quorum = 25
privacy = {{ epsilon = 1, rows_per_person = 1 }}

[network]
packets_per_second = 200
"""


class Survey(Demo):
    def perform(self, name: str) -> None:
        self._introduce(
            "30 employers pool their payrolls, and an organiser learns the wages by role."
        )
        self._write_files()
        self._heading("provider", "builds the survey with a quorum of 25, and noise at epsilon 1")
        self._build(only=("Noise", "  Differential", "    staff", "    mean_wage", "WARNING"))
        with self._provisioned() as relay:
            self._collect(relay)
            self._crash(relay)
            self._linked(relay, "organiser", "sees who is missing", ["job", "list"])
            self._linked(relay, "organiser", "stops waiting for them", ["job", "close", *_JOB])
            result = ["job", "result", *_JOB, "--tidy", "--certificate", "result.json"]
            self._linked(relay, "organiser", "fetches the result, signed", result)
            self._linked(relay, "provider", "stops the evaluator", ["stop", "out"])
        self._heading("a regulator", "checks the result, with no key and no evaluator")
        checking = ["verify", "result.json", "--manifest", "out/manifest.json", "--tidy"]
        self._command([*checking, *self._hosting.flags], self._hosting.settings)
        self._say("\nDone. docs/guide/studies.md shows how to run such a study.")

    def _collect(self, relay: Relay) -> None:
        first, *others = (it for it in _EMPLOYERS if it not in _ABSENT)
        giving = ["submit", *_JOB, "--no-wait", "--table"]
        self._linked(relay, first, "gives last year's file by mistake", [*giving, "last-year.csv"])
        self._give(relay, others[: len(others) // 2])
        self._crash(relay)
        self._give(relay, others[len(others) // 2 :])
        mending = [*giving, f"{first}.csv", "--replace", "--dataset", "last-year"]
        self._linked(relay, first, "replaces its file, which has mostly the same people", mending)

    def _give(self, relay: Relay, names: list[str]) -> None:
        self._heading(f"{len(names)} more employers", "give their payrolls, from Python")
        logging.getLogger("hushgate").setLevel(logging.ERROR)
        for name in names:
            key, manifest = self._folder / f"{name}.key", self._folder / "out/manifest.json"
            with connect(
                manifest, key=key, endpoint=relay.endpoint, **self._hosting.access
            ) as party:
                party.submit("survey", "2026", self._folder / f"{name}.csv", wait=False)

    def _write_files(self) -> None:
        names, rng = [*_EMPLOYERS, "organiser"], np.random.default_rng(0)
        keys = self._keys(*names)
        (self._folder / "survey.py").write_text(_SOURCE)
        deployment = _DEPLOYMENT.format(
            provider=keys["provider"],
            parties="\n".join(f'{it} = "{keys[it]}"' for it in names),
            rows=", ".join(f"{it} = {_CAPACITY}" for it in _EMPLOYERS),
        )
        (self._folder / "deployment.toml").write_text(deployment)
        for name in [*_EMPLOYERS, "last-year"]:
            roles = rng.choice([*_MEAN_WAGES], rng.integers(200, _CAPACITY))
            wages = [int(_MEAN_WAGES[it] * rng.uniform(0.6, 1.4)) for it in roles]
            with (self._folder / f"{name}.csv").open("w", newline="") as file:
                csv.writer(file).writerows([("role", "wage"), *zip(roles, wages, strict=True)])
