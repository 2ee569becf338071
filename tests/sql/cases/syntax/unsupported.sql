-- What is not supported is refused by name, at its place.

--> tables = "mixed"

SELECT concat_ws('-', s, s) FROM u;
--> refused = "concat_ws"
--> at = "concat_ws"

SELECT rank() OVER (ORDER BY x) FROM t;
--> refused = "window function"
--> at = "rank"

SELECT k FROM u WHERE s LIKE s;
--> refused = "must be a constant"
--> at = "s;"

SELECT DISTINCT ON (k) x FROM t ORDER BY k, id;
--> refused = "DISTINCT ON is not supported"
--> at = "k)"

SELECT x FROM t WHERE;
--> refused = "not valid SQL"
--> at = "WHERE"
