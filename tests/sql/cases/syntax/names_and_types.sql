-- Mistakes in names and types are refused at their place.

--> tables = "mixed"

SELECT idd FROM t;
--> refused = "did you mean id"
--> at = "idd"

SELECT k FROM t, u;
--> refused = "ambiguous"
--> at = "k FROM"

SELECT x, count(*) FROM t GROUP BY e;
--> refused = "must be in GROUP BY"
--> at = "x,"

SELECT 1 + s FROM u;
--> refused = "expected a number"
--> at = "1"

SELECT k FROM t UNION SELECT '01';
--> refused = "CAST one of them"
--> at = "'01'"
