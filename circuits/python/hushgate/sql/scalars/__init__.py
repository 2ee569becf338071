"""From an expression on one row to gates."""
