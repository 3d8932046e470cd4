/** How a destination's requests prove themselves to the receiver, besides their signatures. */
export type Auth =
  | { type: "bearer"; token: string }
  | { type: "splunk"; token: string }
  | { type: "basic"; username: string; password: string }
  | { type: "header"; name: string; value: string };

export function authHeader(auth: Auth): [name: string, value: string] {
  switch (auth.type) {
    case "bearer":
      return ["authorization", `Bearer ${auth.token}`];
    case "splunk":
      return ["authorization", `Splunk ${auth.token}`];
    case "basic":
      return ["authorization", `Basic ${Buffer.from(`${auth.username}:${auth.password}`).toString("base64")}`];
    case "header":
      return [auth.name.toLowerCase(), auth.value];
  }
}
