-- Fractions and roots that differ only far behind the point.

--> join_rows = 1000

CREATE TABLE t (n BIGINT NOT NULL);
CREATE TABLE thirds (a INT, b INT);

INSERT INTO t VALUES (10000000000000), (10000000000001), (10000000000001), (20000000000000);
INSERT INTO thirds VALUES (1, 3), (2, 6), (-3, -9), (1, 0);

SELECT count(*) FROM t WHERE 1 / n > (SELECT min(1 / n) FROM t);
--> rows = ["3"]

SELECT n FROM t WHERE 1 / n = (SELECT max(1 / n) FROM t);
--> rows = ["10000000000000"]

SELECT DISTINCT n FROM t WHERE 1 / n >= (SELECT median(1 / n) FROM t);
--> rows = ["10000000000000", "10000000000001"]

SELECT n FROM t ORDER BY 1 / n DESC LIMIT 1 OFFSET 1;
--> rows = ["10000000000001"]

SELECT round(r * 10000000000000, 3), c FROM (SELECT 1 / n AS r, count(*) AS c FROM t GROUP BY r)
ORDER BY r;
--> rows = ["0.500, 1", "1.000, 2", "1.000, 1"]

SELECT count(DISTINCT 1 / n), count(DISTINCT sqrt(1 / n)), count(DISTINCT 1 / sqrt(n)) FROM t;
--> rows = ["3, 3, 3"]

SELECT count(*) FROM t WHERE 1 / n IN (SELECT 1 / (n + 1) FROM t);
--> rows = ["2"]

SELECT count(*) FROM (SELECT 1 / n FROM t EXCEPT ALL SELECT 1 / (n + 1) FROM t);
--> rows = ["3"]

SELECT count(*) FROM t WHERE 1 / n > (SELECT avg(1 / n) FROM t);
--> rows = ["3"]

SELECT sum(1 / n) * 10000000000000, ceil(sum(1 / n)), sign(sum(-1 / n)) FROM t;
--> rows = ["3.500000, 1, -1"]

SELECT count(*) FROM t WHERE sqrt(2) / n > sqrt(2) / 10000000000001;
--> rows = ["1"]

SELECT sum(a / b) = 1, avg(a / b) = 1 / 3, floor(sum(a / b)), count(DISTINCT a / b) FROM thirds;
--> rows = ["True, True, 1, 1"]

SELECT n, (SELECT count(*) FROM t WHERE 1 / n < w.r) FROM (SELECT DISTINCT n, 1 / n AS r FROM t) w;
--> rows = ["10000000000000, 3", "10000000000001, 1", "20000000000000, 0"]
