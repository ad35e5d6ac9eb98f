-- What only the PostgreSQL store has, made along with format 1.

CREATE TABLE format (version bigint NOT NULL);
INSERT INTO format VALUES (0);

-- Proof of recent commits, for a writer who did not hear the answer. `issued` is in microseconds.
CREATE TABLE receipts (
    issued bigint NOT NULL,
    writer bigint NOT NULL,
    PRIMARY KEY (issued, writer)
);

-- Result files, each chunk under the offset of its first byte.
CREATE TABLE file_chunks (
    key text COLLATE "C" NOT NULL,
    start bigint NOT NULL,
    written timestamptz NOT NULL DEFAULT now(),
    bytes bytea NOT NULL,
    PRIMARY KEY (key, start)
);
ALTER TABLE file_chunks ALTER bytes SET STORAGE EXTERNAL;
