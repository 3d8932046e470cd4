-- The only clock for leases, deadlines and retention. Tests replace it to move time.
CREATE FUNCTION waybill_now() RETURNS timestamptz LANGUAGE sql VOLATILE AS 'SELECT clock_timestamp()';
