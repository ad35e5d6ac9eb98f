-- Run after every migration.
DO $$
DECLARE
    c record;
    has_lz4 boolean := (SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression');
BEGIN
    FOR c IN
        SELECT relname, attname, attstorage FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
        WHERE relnamespace = 'towpath'::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
    LOOP
        -- A planner that knew most jobs to have one owner would look for any owner's jobs by reading them all.
        EXECUTE format('ALTER TABLE %I ALTER %I SET STATISTICS 0', c.relname, c.attname);
        -- Values are compressed while the write lock is held, and the default method is several times slower.
        IF c.attstorage = 'x' AND has_lz4 THEN
            EXECUTE format('ALTER TABLE %I ALTER %I SET COMPRESSION lz4', c.relname, c.attname);
        END IF;
    END LOOP;
END $$;
