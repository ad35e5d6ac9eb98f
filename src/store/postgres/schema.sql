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

-- Applications submit jobs by inserting here. A row leaves in the commit that accepts its job.
CREATE TABLE inbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    task text COLLATE "C" NOT NULL,
    params jsonb,
    items jsonb,
    key text,
    cooldown interval CHECK (cooldown BETWEEN '0' AND '100 years'),
    on_duplicate text,
    priority integer,
    session text,
    owner text,
    label text,
    run_at timestamptz CHECK (isfinite(run_at)),
    refused text,
    bytes bigint GENERATED ALWAYS AS (
        coalesce(octet_length(params::text), 0)::bigint + coalesce(octet_length(items::text), 0)
    ) STORED
);
CREATE INDEX inbox_waiting ON inbox (task, id) WHERE refused IS NULL;
