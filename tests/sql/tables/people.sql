-- A row in p for each person, up to three in w, and any number in c.

CREATE TABLE p (id SMALLINT PRIMARY KEY, team ENUM ('a', 'b', 'c'),
    age TINYINT NOT NULL CHECK (age BETWEEN 0 AND 99), name VARCHAR(30));
CREATE TABLE w (id SMALLINT NOT NULL, year TINYINT NOT NULL CHECK (year BETWEEN 1 AND 3),
    pay DECIMAL(3, 1), UNIQUE (id, year));
CREATE TABLE c (id SMALLINT, cost TINYINT CHECK (cost BETWEEN -5 AND 50));

INSERT INTO p VALUES (0, 'a', 4, 'x'), (1, 'a', 8, repeat('y', 30)), (2, 'b', 51, 'x'),
    (4, NULL, 99, 'x'), (5, 'b', 51, repeat('y', 30)), (7, NULL, 55, NULL);
INSERT INTO w SELECT i // 3, 1 + i % 3, i * 37 % 99 FROM range(24) AS r (i) WHERE i % 4 > 0;
INSERT INTO c VALUES (0, -5), (0, 9), (NULL, 50), (2, 3), (2, 30), (3, NULL), (7, 1);
