"""Regressions over the rows of joint statistics, written with the calls that any source has."""
