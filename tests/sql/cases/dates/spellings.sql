-- Dates as people write them.

--> tables = "mixed"

SELECT date(p), date_add(p, 3), coalesce(round(x / 3, 1), '0.26') FROM t;
