import signal

import pytest

from tests.support.paths import ROOT
from tests.support.sites import Site
from tests.support.studies import described

LONGEST = ("test_install.py", "test_fhe.py", "test_constant_time.py", "test_budget_model.py")

# A shell starts background jobs deaf to Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Files that take minutes start first, so that the others run beside them."""
    items.sort(key=lambda it: it.path.name not in LONGEST)


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """No run leaves anything in the user's home folder, or finds what another run has left."""
    with pytest.MonkeyPatch.context() as patch:
        for kind in ("STATE", "CACHE"):
            patch.setenv(f"XDG_{kind}_HOME", str(tmp_path_factory.mktemp(kind.lower())))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public circuits and quotes beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the public test files in ../shared are absent")
    return folder


@pytest.fixture
def site(tmp_path):
    """Keys and sources, with nothing built yet."""
    with Site(tmp_path) as made:
        yield made


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    """A provisioned evaluator that a module's tests share."""
    with Site(tmp_path_factory.mktemp("site")) as made:
        yield made.serve()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The same, with the functions of studies.py."""
    with Site(tmp_path_factory.mktemp("study")) as site:
        yield site.serve(described(site))
