"""The logical plan: what a query computes, with its names resolved."""
