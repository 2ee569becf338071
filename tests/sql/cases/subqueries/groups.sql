-- What a group has, before IN.

--> join_rows = 1000

CREATE TABLE t (k INT, v INT);
CREATE TABLE u (n INT);

INSERT INTO t VALUES (1, 5), (1, 6), (2, 3), (3, NULL), (3, 1), (3, 1);
INSERT INTO u VALUES (2), (11);

SELECT k FROM t GROUP BY k HAVING count(*) IN (SELECT n FROM u);
--> rows = ["1"]

SELECT k FROM t GROUP BY k HAVING sum(v) NOT IN (SELECT n FROM u);
--> rows = ["2"]

SELECT k + 1, k + 1 IN (SELECT n FROM u), count(v) = ANY (SELECT n FROM u) FROM t GROUP BY k + 1;
--> rows = ["2, True, True", "3, False, False", "4, False, True"]

SELECT k FROM t GROUP BY k HAVING count(*) IN (SELECT n + 1 FROM u WHERE n < k);
--> rows = ["3"]
