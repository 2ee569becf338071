"""Keeps a source to describing its circuit: no files, no network, no reach into the compiler."""
