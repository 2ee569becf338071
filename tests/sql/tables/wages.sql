-- Alice gives a, and Bob the others. One person's value is 777.

CREATE TABLE a (k INT PRIMARY KEY, weight INT NOT NULL, team ENUM ('x', 'y') NOT NULL);
CREATE TABLE b (k INT PRIMARY KEY, wage INT NOT NULL, bonus INT, dept ENUM ('x', 'y') NOT NULL);
CREATE TABLE slips (id INT PRIMARY KEY, k INT NOT NULL, name VARCHAR(9) NOT NULL, pay INT NOT NULL);
CREATE TABLE months (name VARCHAR(9), month INT, pay INT NOT NULL, PRIMARY KEY (name, month));
CREATE TABLE late (k INT PRIMARY KEY, fine INT NOT NULL, sick BOOLEAN NOT NULL, born DATE);

INSERT INTO a SELECT k, k = 3, 'x' FROM range(5) AS r (k);
INSERT INTO b SELECT k, if(k = 3, 777, k), if(k = 3, 777, NULL), 'x' FROM range(5) AS r (k);
INSERT INTO slips SELECT month, 3, 'cy', 777 FROM range(12) AS r (month);
INSERT INTO months SELECT 'cy', month, 777 FROM range(12) AS r (month);
INSERT INTO late VALUES (3, 777, true, NULL);
