"""Combinational Verilog, synthesised by Yosys."""

from hushgate.authoring.verilog.synthesis import synthesise

__all__ = ["synthesise"]
