-- Quantiles, and counts of distinct values.

--> tables = "mixed"

SELECT count(DISTINCT (k, e)), percentile_cont(0.3) WITHIN GROUP (ORDER BY x) FROM t;

SELECT k, quantile_cont(y, 0.95), quantile_cont(y, 0.29), median(y) FROM u GROUP BY k;

SELECT median(p) FROM t;
--> refused = "quantile_disc"
--> at = "median"

CREATE TABLE many (k INT, y DECIMAL(9, 2));

INSERT INTO many SELECT hash(i) % 150, (hash(-i - 1) % 18)::INT - 9 FROM range(900) AS r (i);

-- A decimal quantile has DuckDB's last place.
SELECT k, quantile_cont(y, 0.95), quantile_cont(y, 0.29), quantile_cont(y, 0.7), quantile_cont(y, 0.1)
FROM many GROUP BY k;
