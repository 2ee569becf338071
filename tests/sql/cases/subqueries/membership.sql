-- IN, NOT IN and ANY, with NULL on either side.

--> tables = "mixed"

SELECT id FROM t WHERE k IN (VALUES (1), (2)) AND x NOT IN (SELECT k FROM u WHERE k > 0);

SELECT id, k NOT IN (SELECT k FROM u), k = ANY (SELECT k FROM u WHERE y > x) FROM t;
