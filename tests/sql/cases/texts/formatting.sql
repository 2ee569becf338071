-- Other values as texts.

--> tables = "mixed"

SELECT concat(s, k, y, q, y > 1), 'n' || k, y::VARCHAR, strftime(q, '%d/%m/%y') FROM u;

SELECT strftime(p, '%Y-%m') AS month, count(*) FROM t GROUP BY month ORDER BY month;

SELECT monthname(p), dayname(p), count(*) FROM t GROUP BY ALL;
