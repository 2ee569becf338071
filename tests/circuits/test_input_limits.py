"""Files that would take any amount of time or memory are refused before they can."""

import pytest

from benchmarks.oversized import CASES, attempt


@pytest.mark.parametrize("name", CASES)
def test_a_file_beyond_a_limit_is_refused_within_a_gigabyte(tmp_path, name):
    run = attempt(name, tmp_path)
    assert (run.returncode, run.stderr.count("\n")) == (1, 1), run.stderr
    assert name in run.stderr
    assert CASES[name][2] in run.stderr
