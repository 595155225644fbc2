-- The fencing guard for PostgreSQL. docs/fencing.md says how to use it.

CREATE TABLE signalbox_fence (
    lock_name text PRIMARY KEY,
    token     bigint NOT NULL
);

CREATE PROCEDURE signalbox_guard(name text, my_token bigint)
LANGUAGE plpgsql AS $$
BEGIN
    -- The row stays locked until the transaction ends, so no newer holder can
    -- slip in between this check and the caller's writes.
    INSERT INTO signalbox_fence AS fence (lock_name, token)
    VALUES (lower(name), my_token)
    ON CONFLICT (lock_name) DO UPDATE SET token = excluded.token
    WHERE fence.token <= excluded.token;

    IF NOT FOUND THEN
        RAISE EXCEPTION 'Stale token % for lock %: a newer holder has written', my_token, name;
    END IF;
END
$$;
