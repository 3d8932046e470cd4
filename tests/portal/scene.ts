import { visitor } from "../console/visitor.ts";
import { openScene } from "../recovery/scene.ts";

/** A browser without scripts in a new session. `get`, `post` and `submit` take the console's paths. */
export async function enter(waybill, api, fields = {}) {
  const session = await api.post("/v1/portal-sessions", { actor: "ann@customer.example", access: "manage", ...fields });
  const base = new URL(session.url).pathname;
  const browser = visitor(waybill.url);
  return {
    ...session,
    base,
    cookies: browser.cookies,
    open: browser.get,
    get: (path, options = {}) => browser.get(base + path, options),
    post: (path, sent = {}, options = {}) => browser.post(base + path, sent, options),
    submit: (path, changes = {}) => browser.submit(base + path, changes),
  };
}

/** A customer's workspace, which may reach loopback. `destination` is the product's own, and `own` the customer's. */
export async function openCustomer(waybill, options = {}) {
  const scene = await openScene(waybill, { ...options, destination: { name: "internal-feed" } });
  await waybill.operator.patch(`/v1/workspaces/${scene.id}`, { private_networks: true });
  const own = await scene.post("/v1/destinations", {
    name: "customer-hook",
    url: `${scene.receiver.url}/secret-path`,
    portal: true,
    retry: { max_attempts: 1 },
    breaker: { failures: 10_000 },
  });
  const toOwn = () => scene.receiver.requests.filter(({ path }) => path.endsWith("/secret-path"));
  return { ...scene, own, toOwn };
}
