// Bun replaces the name `undici` with a shim, and the package's index also loads its fetch, WebSocket and caches.
declare module "undici/lib/dispatcher/client.js" {
  export { Client as default } from "undici";
}
