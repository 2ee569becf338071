-- ORDER BY and LIMIT, also inside WITH.

--> tables = "mixed"

WITH r AS (SELECT id FROM t ORDER BY x DESC, id LIMIT 9) SELECT id FROM r WHERE id > 2;

WITH r (n) AS (SELECT id FROM t ORDER BY -id) SELECT * FROM r LIMIT 3;

SELECT id, -id AS id2, -k AS k FROM t ORDER BY +k, id LIMIT ALL;

SELECT id FROM t LIMIT 3;
--> refused = "need an ORDER BY"
--> at = "3"
