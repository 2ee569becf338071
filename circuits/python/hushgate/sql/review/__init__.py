"""What a query's result can give away, and to whom. In doubt, it finds that more can be seen."""
