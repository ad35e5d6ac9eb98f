-- Written for SQLite. The PostgreSQL driver widens INTEGER, renames BLOB and drops WITHOUT ROWID.
-- A BLOB without a comment is a struct of the model, in MessagePack.

-- One row for each recent commit. The newest holds the store's counters, or names a recent row for
-- those of idle tasks. The rest tell readers what changed.
CREATE TABLE turns (
    turn INTEGER PRIMARY KEY,
    changes BLOB NOT NULL,
    head BLOB NOT NULL
);

-- What was asked for. A row is one job, or a block of 16 small ones that were created together with the same spec,
-- from `first`, a multiple of 16, to `id`. The columns from `task` to `folder` repeat parts of `spec`, for lookups.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    first INTEGER NOT NULL,
    task TEXT,
    owner TEXT,
    session TEXT,
    name TEXT,
    handle TEXT,
    folder BLOB, -- a hash of the path
    created INTEGER NOT NULL,
    spec BLOB NOT NULL,
    members BLOB NOT NULL -- each job's key and parameters, in MessagePack
);
CREATE INDEX jobs_by_task ON jobs (task, id) WHERE task IS NOT NULL;
CREATE INDEX jobs_by_owner ON jobs (owner, id) WHERE owner IS NOT NULL;
CREATE INDEX jobs_by_session ON jobs (session, id) WHERE session IS NOT NULL;
CREATE INDEX jobs_by_name ON jobs (name, id) WHERE name IS NOT NULL;
CREATE INDEX jobs_by_handle ON jobs (handle) WHERE handle IS NOT NULL;
CREATE INDEX jobs_by_folder ON jobs (folder, id) WHERE folder IS NOT NULL;

-- How a job stands. A plain one-item job has no row here until its attempt ends: it is EXECUTING if a node holds it,
-- and otherwise QUEUED. Phase 3 is COMPLETED.
CREATE TABLE statuses (
    job INTEGER PRIMARY KEY,
    phase INTEGER NOT NULL,
    status BLOB NOT NULL
);
CREATE INDEX statuses_by_phase ON statuses (phase, job) WHERE phase <> 3;

-- A job's items, in chunks, each under the number of its last item.
CREATE TABLE inputs (
    job INTEGER NOT NULL,
    last INTEGER NOT NULL,
    items BLOB NOT NULL,
    PRIMARY KEY (job, last)
);

-- Items that something has happened to. Stage 0 is done.
CREATE TABLE items (
    job INTEGER NOT NULL,
    item INTEGER NOT NULL,
    stage INTEGER NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (job, item)
) WITHOUT ROWID;
CREATE INDEX items_by_stage ON items (job, stage, item) WHERE stage <> 0;

CREATE TABLE lanes (
    id INTEGER PRIMARY KEY,
    lane BLOB NOT NULL
);

-- Work that could start now. A row is one job, or a run of `fresh` jobs that have no status yet.
CREATE TABLE ready (
    lane INTEGER NOT NULL,
    position INTEGER NOT NULL,
    job INTEGER NOT NULL,
    fresh INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    items INTEGER NOT NULL,
    PRIMARY KEY (lane, position, job)
) WITHOUT ROWID;

-- A node's heartbeat, with all of its leases.
CREATE TABLE nodes (
    id INTEGER PRIMARY KEY,
    node BLOB NOT NULL
);

CREATE TABLE timers (
    due INTEGER NOT NULL,
    job INTEGER NOT NULL,
    chore INTEGER NOT NULL,
    item INTEGER NOT NULL,
    PRIMARY KEY (due, job, chore, item)
) WITHOUT ROWID;

CREATE TABLE keys (
    name TEXT PRIMARY KEY,
    expires INTEGER,
    state BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX keys_by_expiry ON keys (expires) WHERE expires IS NOT NULL;

CREATE TABLE dependents (
    job INTEGER NOT NULL,
    dependent INTEGER NOT NULL,
    PRIMARY KEY (job, dependent)
) WITHOUT ROWID;

-- Small records that are not about one job, such as tokens.
CREATE TABLE records (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;
