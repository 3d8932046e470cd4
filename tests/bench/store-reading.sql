-- The ingest baseline: the rows that Waybill writes for one reading, in one call. It gets the reading already
-- authenticated and decoded, and signs no receipt.
create function store_reading(wire bigint, reading_number bigint) returns void language plpgsql as $$
declare
  sender record;
  now_ms bigint := date_part('epoch', clock_timestamp()) * 1000;
  id_bytes bytea := overlay(uuid_send(gen_random_uuid()) placing substring(int8send(now_ms) from 3) from 1);
  new_event uuid := encode(set_byte(id_bytes, 15, 0), 'hex');
  new_delivery uuid := encode(set_byte(id_bytes, 15, 1), 'hex');
  content text := '{"temperature":4.2,"number":' || reading_number || '}';
  destination uuid;
  body text;
  signature bytea;
begin
  update credentials c set
    highest_sequence = c.highest_sequence + 1,
    last_seen_ms = now_ms,
    digests = substring(substring(id_bytes from 9) || c.digests for 512)
  from devices d
  where c.wire_id = wire and d.workspace_id = c.workspace_id and d.id = c.device_id and d.enabled
  returning c.workspace_id, c.device_id, c.highest_sequence as sequence, d.name into strict sender;

  update workspace_state set backlog = backlog + 1, tally_events = tally_events + 1
  where workspace_id = sender.workspace_id and backlog < max_pending;
  update lanes set backlog = backlog + 1, due_ms = coalesce(due_ms, now_ms), ready_ms = coalesce(ready_ms, now_ms)
  where workspace_id = sender.workspace_id
  returning destination_id into strict destination;

  body := format(
    '{"id":"%1$s","type":"telemetry.received","version":1,"workspace_id":"%2$s","timestamp":%3$s,"device_id":"%4$s",'
    '"device_name":"%5$s","resource":{"type":"device","id":"%4$s","version":%6$s},"correlation_id":"%1$s","payload":%7$s}',
    new_event, sender.workspace_id, to_json(now()), sender.device_id, sender.name, sender.sequence * 256, content);
  signature := substring(sha256(convert_to(body, 'UTF8')) for 16);

  insert into events (workspace_id, id, device_id, reading_ms, wire_id, sequence, slot, time_source, protocol, type)
  values (sender.workspace_id, new_event, sender.device_id, now_ms, wire, sender.sequence, 0, 'transaction',
    'secure-v2', 'telemetry.received');
  insert into payloads (workspace_id, event_id, envelope) values (sender.workspace_id, new_event, body);
  insert into readings (workspace_id, device_id, reading_ms, event_id, content)
  values (sender.workspace_id, sender.device_id, now_ms, new_event, content);
  insert into deliveries (workspace_id, id, destination_id, device_id, status, protocol, event_type, rendering, mac)
  values (sender.workspace_id, new_delivery, destination, sender.device_id, 'pending', 'secure-v2',
    'telemetry.received', 'json', signature);
  insert into queue (workspace_id, delivery_id, destination_id, due_ms, envelope_bytes, rendering, mac)
  values (sender.workspace_id, new_delivery, destination, now_ms, octet_length(body), 'json', signature);
end $$;
