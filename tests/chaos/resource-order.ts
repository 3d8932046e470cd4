const ORDERS = 5;

/** The resource of the published event with this number. A reading's is its device. */
export const resourceOf = (number) => ({ type: "order", id: `${number % ORDERS}` });

/**
 * The events that reached an ordered destination before the one ahead of them had been accepted, and not behind it in one
 * request. Only a failure or a manual action lets an event be passed. The API does not show positions.
 */
export const OUT_OF_ORDER = `
  with queued as (
    select d.id, d.destination_id, e.position, coalesce(s.device_id::text, (s.number % ${ORDERS})::text) as resource,
      d.status = 'delivered' and d.id not in (select delivery_id from delivery_actions where action <> 'auto_recover') as holds
    from chaos.deliveries d join destinations t on t.id = d.destination_id and t.ordering = 'resource'
    join chaos.stored using (event_id) join chaos.sent s using (number) join events e on e.id = d.event_id),
  lines as (
    select *, max(position) filter (where holds) over (
      partition by destination_id, resource order by position rows between unbounded preceding and 1 preceding) as ahead
    from queued),
  accepted as (select delivery_id as id, min(number) as request from chaos.seen where status = 204 group by 1)
  select s.*, earlier.id as passed from chaos.seen s
  join lines later on later.id = s.delivery_id
  join lines earlier on (earlier.destination_id, earlier.position) = (later.destination_id, later.ahead)
  left join accepted a on a.id = earlier.id
  where (a.request < s.number) is not true
    and not exists (select from chaos.seen b where (b.number, b.delivery_id) = (s.number, earlier.id) and b.place < s.place)`;
