-- Values that lie on the same wires, and differ in sign, kind, unit or labels.

--> join_rows = 1000

CREATE TABLE one (n INT);
CREATE TABLE t (n INT NOT NULL, f INT NOT NULL CHECK (f BETWEEN 0 AND 1), e ENUM ('a', 'b') NOT NULL);
CREATE TABLE u (f INT PRIMARY KEY CHECK (f BETWEEN 0 AND 1));

INSERT INTO one VALUES (-5);
INSERT INTO t VALUES (-5, 0, 'a'), (250, 1, 'b'), (250, 1, 'a');
INSERT INTO u VALUES (0), (1);

SELECT n, CASE WHEN n < 0 THEN 1 ELSE 0 END AS x, sum(CASE WHEN n < 0 THEN -1 ELSE 0 END) AS y
FROM one GROUP BY n, x;
--> rows = ["-5, 1, -1"]

SELECT f FROM t ORDER BY -f LIMIT 1;
--> rows = ["1"]

SELECT -f AS g, f FROM u ORDER BY g;
--> rows = ["-1, 1", "0, 0"]

SELECT DISTINCT n, n / 100 FROM t;
--> rows = ["-5, -0.050000", "250, 2.500000"]

SELECT n < 0, (n < 0)::INT, -((n < 0)::INT), CASE WHEN n < 0 THEN 'z' ELSE 'b' END, count(*)
FROM t GROUP BY ALL;
--> rows = ["False, 0, 0, b, 2", "True, 1, -1, z, 1"]

SELECT DISTINCT e, e::VARCHAR || 'x', e = 'b', n FROM t ORDER BY ALL;
--> rows = ["a, ax, False, -5", "a, ax, False, 250", "b, bx, True, 250"]

SELECT t.f, -t.f, u.f FROM t JOIN u ON -t.f = -u.f ORDER BY ALL;
--> rows = ["0, 0, 0", "1, -1, 1", "1, -1, 1"]

SELECT count(*) FROM u a JOIN u b ON a.f = -b.f;
--> rows = ["1"]

SELECT channel, kind, sign, n, count(*)
FROM (SELECT 'store' AS channel, 'sold' AS kind, 0 AS sign, n FROM t
      UNION ALL SELECT 'web', 'taken', -1, n FROM one)
GROUP BY ALL ORDER BY ALL;
--> rows = ["store, sold, 0, -5, 1", "store, sold, 0, 250, 2", "web, taken, -1, -5, 1"]
