-- `content` is one message of `harness.worker.wire`: a line of JSON, then the bytes of its arrays.

-- The seed, the TVM under test, and how far each seed has got.
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);

CREATE TABLE counters (name TEXT PRIMARY KEY, value REAL NOT NULL);

-- Failures that await reduction.
CREATE TABLE pending (number INTEGER PRIMARY KEY, content BLOB NOT NULL);

CREATE TABLE findings (
    id TEXT PRIMARY KEY,
    summary TEXT NOT NULL,  -- as in finding.json
    run INTEGER NOT NULL,   -- the run of the campaign in which it was found, or came back
    card TEXT NOT NULL      -- what the dashboard shows of it
);

-- Each finding's smallest case, its report, and what was learned about stepping around it.
CREATE TABLE learning (id TEXT PRIMARY KEY, hits INTEGER NOT NULL, content BLOB NOT NULL);

CREATE TABLE marks (id TEXT PRIMARY KEY, state TEXT NOT NULL, note TEXT NOT NULL);

-- Thinned as it grows.
CREATE TABLE history (seconds REAL, programs INTEGER, points INTEGER, findings INTEGER);

-- The corpus: runs that reached new code, and a user's seeds. `content` is compressed with zlib.
CREATE TABLE cases (
    number INTEGER PRIMARY KEY,
    origin TEXT NOT NULL,  -- 'seed', 'exploring' or 'reducing'; a reduction's candidates are never mutated
    content BLOB NOT NULL
);
CREATE INDEX origins ON cases (origin);

-- The code that those runs were the first to reach, as 32-bit points of `harness.worker.coverage`.
CREATE TABLE reached (points BLOB NOT NULL);
