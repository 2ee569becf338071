"""A client and an evaluator of different releases say so, and which of them to upgrade."""

import json

import hushgate
import pytest
from hushgate import _native
from hushgate.link.line import Line

from tests.support.dishonest import RawClient


def test_every_answer_names_the_evaluators_release(serving):
    with RawClient(serving, "bob") as bob:
        connection = bob.connection()
        connection.request("GET", "/v1/jobs/add/1")
        assert connection.getresponse().headers["Server"] == f"hushgate/{_native.VERSION}"
        connection.close()


@pytest.mark.parametrize(
    ("own", "remedy"), [("0.0.9", "upgrade this client"), ("10.0.0", "must upgrade the evaluator")]
)
def test_a_party_is_refused_and_a_provider_is_told(serving, monkeypatch, caplog, own, remedy):
    words = f"runs release {_native.VERSION}, and this client is release {own}; .*{remedy}"
    monkeypatch.setattr(_native, "VERSION", own)
    with pytest.raises(hushgate.AttestationError, match=words):
        serving.party("alice")
    with serving.provider() as provider:
        assert provider.status() and remedy in caplog.text


def test_an_evaluator_that_names_no_release_is_the_older(serving, monkeypatch):
    ask = Line._ask
    unnamed = lambda *given: json.dumps(json.loads(ask(*given)) | {"release": None})  # noqa: E731
    monkeypatch.setattr(Line, "_ask", unnamed)
    with pytest.raises(hushgate.AttestationError, match="must upgrade the evaluator"):
        serving.party("alice")
