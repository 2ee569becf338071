"""From SQL text to a tree in which every name is resolved."""
