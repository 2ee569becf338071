"""Joint statistics: totals, quantiles and fits over the rows of every party."""
