export const OPERATOR_TOKEN = "operator-token-for-tests-0123456789abcdef";

export const THERMOMETER = {
  encoding: "bitpacked-v1",
  fields: [{ name: "temperature", type: "fixed", min: -40, max: 85, precision: 0.1 }],
};

/** `call` gives the status with the body; the other methods give the body alone, and throw on a refusal. */
export function apiClient(url, key) {
  async function call(method, path, body = undefined, headers = {}) {
    const isRaw = body === undefined || typeof body === "string" || body instanceof Uint8Array;
    const response = await fetch(url + path, {
      method,
      headers: { ...(key && { authorization: `Bearer ${key}` }), "content-type": "application/json", ...headers },
      body: isRaw ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get("content-type")?.includes("json");
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : text };
  }
  const succeed =
    (method) =>
    async (path, body = undefined) => {
      const response = await call(method, path, body);
      if (response.status >= 400) throw new Error(`${method} ${path}: ${response.status} ${response.text}`);
      return response.body;
    };
  const [get, post, put, patch, remove] = ["GET", "POST", "PUT", "PATCH", "DELETE"].map(succeed);
  return { key, call, get, post, put, patch, delete: remove };
}

/** An admin's client for a workspace, with shortcuts for its usual contents. */
export function workspaceClient(url, id, key) {
  const api = apiClient(url, key);
  async function createProfile(definition = THERMOMETER, slot = 0) {
    const profile = await api.post("/v1/profiles", { name: `profile-${crypto.randomUUID()}` });
    await api.put(`/v1/profiles/${profile.id}/slots/${slot}`, definition);
    return profile.id;
  }
  return {
    ...api,
    id,
    createProfile,
    /** In a new thermometer profile, unless `fields` names another. */
    createDevice: async (fields = {}) =>
      api.post("/v1/devices", {
        name: "cold-room",
        ...fields,
        profile_id: fields.profile_id ?? (await createProfile()),
      }),
    createDestination: (receiver, fields = {}) =>
      api.post("/v1/destinations", { name: "receiver", url: receiver.url, ...fields }),
    publish: (payload = {}, fields = {}) => api.post("/v1/events", { type: "order.paid", payload, ...fields }),
  };
}

export async function createWorkspace(url, fields = {}) {
  const body = { name: "Cold chain", import_credentials: true, ...fields };
  const { id, api_key } = await apiClient(url, OPERATOR_TOKEN).post("/v1/workspaces", body);
  return workspaceClient(url, id, api_key);
}
