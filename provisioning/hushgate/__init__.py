"""Compute a function of private inputs in an enclave."""
