const TESTS = {
  from: (row, time) => row.created_at >= time,
  to: (row, time) => row.created_at < time,
  min_attempts: (row, count) => row.attempt_count >= Number(count),
  max_attempts: (row, count) => row.attempt_count <= Number(count),
};

/** Whether a delivery's summary meets a search filter, as the manual defines each one. */
export const matches = (row, filter) =>
  Object.entries(filter).every(([name, value]) => TESTS[name]?.(row, value) ?? row[name] === value);

/** `{name: [values]}` as one filter for each value. */
export const singleFilters = (values) =>
  Object.entries(values).flatMap(([name, each]) => each.map((value) => ({ [name]: value })));
