-- Whole periods are counted as in DuckDB, also at the ends of months.

CREATE TABLE t (p DATE);

INSERT INTO t SELECT make_date(year, month, 1) - back
FROM (VALUES (2023), (2024), (2025)) y (year), (VALUES (2), (3), (5)) m (month),
    (VALUES (4), (2), (1), (0)) b (back);
INSERT INTO t VALUES (NULL);

SELECT a.p, b.p,
    date_sub('year', a.p, b.p),
    date_sub('quarter', a.p, b.p),
    date_sub('month', a.p, b.p),
    date_sub('week', a.p, b.p),
    date_sub('day', a.p, b.p)
FROM t a, t b;
--> join_rows = 1369
