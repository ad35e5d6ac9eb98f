-- What only the PostgreSQL store has, made along with format 1.

CREATE TABLE format (version bigint NOT NULL);
INSERT INTO format VALUES (0);

-- The fate of recent commits, for a writer who did not hear the answer.
CREATE TABLE receipts (
    id bigint PRIMARY KEY,
    kept boolean NOT NULL,
    issued timestamptz NOT NULL DEFAULT now()
);

-- Takes the write lock, leaves a receipt, and gives the time in microseconds. A writer who goes on without waiting
-- for this answer says which turn and time it presumed; others pass -1.
CREATE FUNCTION win_lock(lock bigint, receipt bigint, last_turn bigint, presumed bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    won text := pg_advisory_xact_lock(lock);
    micros bigint := date_part('epoch', clock_timestamp()) * 1e6;
BEGIN
    INSERT INTO receipts (id, kept) SELECT receipt, true
    WHERE last_turn < 0 OR abs(micros - presumed) < 100000 AND NOT EXISTS (SELECT FROM turns WHERE turn > last_turn);
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = 'the store has moved on; Towpath will do this transaction again';
    END IF;
    RETURN micros;
END $$;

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
