-- A file is brought up to date by the steps after its own format. A released step never changes.

-- Format 1
CREATE TABLE head (number INTEGER, mark TEXT, last_feedback REAL, totals BLOB,
    ham INTEGER, spam INTEGER, personal_ham INTEGER, personal_spam INTEGER);
CREATE TABLE counts (block INTEGER PRIMARY KEY, cells BLOB);
CREATE TABLE ledger (user TEXT, identity TEXT, pool INTEGER, time REAL, lesson BLOB, UNIQUE (user, identity));
CREATE INDEX ledger_by_age ON ledger (pool, time);
CREATE TABLE changes (number INTEGER PRIMARY KEY, follows TEXT, mark TEXT, removed BLOB, added BLOB);
CREATE TABLE recent (identity TEXT PRIMARY KEY, time REAL, summary BLOB, features BLOB);
CREATE TABLE activity (name TEXT PRIMARY KEY, count INTEGER);
INSERT INTO head VALUES (0, '', 0, x'', 0, 0, 0, 0);

-- Format 2
-- A running daemon of format 1 does not read the format again. Without this table it stops writing.
ALTER TABLE head RENAME TO state;
CREATE TABLE records (kind TEXT, key TEXT, time REAL, summary BLOB, detail BLOB, UNIQUE (kind, key));
CREATE INDEX records_by_age ON records (kind, time, key);
INSERT INTO records SELECT 'recent', * FROM recent;
INSERT INTO records SELECT 'activity', name, CAST(name AS INTEGER), CAST(count AS BLOB), x'' FROM activity;
DROP TABLE recent;
DROP TABLE activity;
CREATE TABLE news (number INTEGER PRIMARY KEY AUTOINCREMENT, data BLOB);

-- Format 3
-- The tables stay as they are. A lesson may now be held, which older versions cannot read.
CREATE INDEX entries_by_owner ON records (kind, substr(key, instr(key, ' ') + 1), time, key) WHERE kind = 'lists';
