-- Long texts that are matched, and shown too.

--> tables = "mixed"

SELECT s, count(*) FROM u WHERE k > 3 GROUP BY s UNION ALL SELECT e, 0 FROM t;

SELECT count(DISTINCT s), count(*) FROM u WHERE s IN (SELECT s FROM u WHERE y > 18);
