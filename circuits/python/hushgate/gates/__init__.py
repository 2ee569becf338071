"""What every front end builds on: integers and fractions on wires, and noise."""
