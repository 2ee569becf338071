"""A lender's trained model labels a broker's applicants, narrated. All the data is made up."""

from typing import Any

import numpy as np
import pandas as pd

from hushgate.errors import HushgateError
from hushgate.models.importing import import_model
from hushgate.models.reading import require_library
from hushgate.trial.demo import Demo

_PAST_LOANS, _APPLICANTS = 2000, 500
_DEPLOYMENT = """\
provider = "{provider}"

[parties]
lender = "{lender}"
broker = "{broker}"

[functions.risk]
circuit = "risk.py"
inputs = {{ parameters = "lender", income = "broker", debt = "broker", home = "broker" }}
outputs = {{ prediction = ["broker"] }}
max_rows = 1000
"""


class Serving(Demo):
    def perform(self, name: str) -> None:
        require_library("sklearn", "scikit-learn")
        self._introduce(
            "A lender's model labels a broker's applicants, and neither sees the other's."
        )
        rng = np.random.default_rng(0)
        model, applicants = self._import(_people(rng, _PAST_LOANS), rng), _people(rng, _APPLICANTS)
        applicants.to_csv(self._folder / "applicants.csv", index=False)
        keys = self._keys("lender", "broker")
        (self._folder / "deployment.toml").write_text(_DEPLOYMENT.format(**keys))
        self._heading("provider", "builds the source, and never has the parameters")
        self._build()
        self._heading("broker", "checks the manifest against the source that it has read")
        self._command(["manifest", "check", "out/manifest.json", "risk.py"], {})
        stored = ["model", "--function", "risk"]
        putting = ["inputs", "put", *stored, "--input", "parameters=@risk.parameters.npy"]
        granting = ["inputs", "grant", *stored, "--rows", "1000"]
        asking = ["submit", "risk", "--job", "first", "--table", "applicants.csv"]
        with self._provisioned() as relay:
            self._linked(relay, "lender", "stores the parameters, under its own key", putting)
            self._linked(relay, "lender", "allows 1,000 predictions, and goes offline", granting)
            self._linked(relay, "broker", "asks for labels", [*asking, "--output", "labels.csv"])
        labels = pd.read_csv(self._folder / "labels.csv")["prediction"]
        counts = ", ".join(f"{count} {label}" for label, count in labels.value_counts().items())
        same = int((labels == model.predict(applicants)).sum())
        self._say(f"\nThe broker got: {counts}.")
        self._say(f"In the clear, scikit-learn gives the same label for {same} of {len(labels)}.")
        if same < len(labels) * 0.99:
            raise HushgateError("the evaluator's labels are not the model's")
        self._say("\nDone. docs/guide/serving.md shows how to serve a model of your own.")

    def _import(self, past: pd.DataFrame, rng: np.random.Generator) -> Any:
        from sklearn.compose import make_column_transformer
        from sklearn.ensemble import GradientBoostingClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder

        self._heading(
            "lender", f"fits gradient boosting on {len(past):,} past loans, and imports it"
        )
        strain = past["debt"] / past["income"] + 0.5 * (past["home"] == "rented")
        outcome = np.where(strain + rng.normal(0, 0.3, len(past)) > 1.8, "defaults", "repays")
        encoding = make_column_transformer((OneHotEncoder(), ["home"]), remainder="passthrough")
        model = make_pipeline(encoding, GradientBoostingClassifier(random_state=0)).fit(
            past, outcome
        )
        self._say(
            '   >>> print(hushgate.import_model(model, "risk.py", sample=past, accept_labels=True))'
        )
        imported = import_model(model, self._folder / "risk.py", sample=past, accept_labels=True)
        report = f"{imported}".replace(f"{self._folder}/", "")
        for line in report.splitlines():
            self._say(f"   | {line}")
        self._say("   $ cat risk.py")
        for line in imported.source.read_text("utf-8").splitlines():
            self._say(f"   | {line}".rstrip())
        return model


def _people(rng: np.random.Generator, count: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "income": rng.integers(15_000, 150_000, count),
            "debt": rng.integers(0, 200_000, count),
            "home": rng.choice(["owned", "mortgaged", "rented"], count),
        }
    )
