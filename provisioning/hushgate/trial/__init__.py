"""Whole deployments on one machine, under the software runtime, which protects nothing."""
