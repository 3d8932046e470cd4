import { expect, test } from "bun:test";
import { signedIn } from "../console/visitor.ts";
import { allPages, sharedWaybill } from "./support.ts";

// The tests' database has the C locale, which knows the case and order of no letter beyond ASCII.
const waybill = sharedWaybill();

const IN_ORDER = ["Äpfel", "attic", "Ölkeller", "Room 2", "room 9", "Room 10", "Zoo", "амбар", "Склад"];
const SHUFFLED = [5, 8, 1, 6, 3, 0, 7, 4, 2].map((index) => IN_ORDER[index]);

async function namesByPages(client, path) {
  const rows = await allPages(client, `${path}?limit=2`);
  return rows.map(({ name }) => name).filter((name) => IN_ORDER.includes(name));
}

test("names sort by letter and by number, across pages", async () => {
  const ws = await waybill.createWorkspace();
  for (const name of SHUFFLED) {
    await ws.createDevice({ name });
    await ws.post("/v1/profiles", { name });
    await ws.post("/v1/api-keys", { name, role: "viewer" });
    await ws.post("/v1/destinations", { name, url: "http://127.0.0.1:9/", event_types: ["never.sent"] });
    await waybill.createWorkspace({ name });
  }
  for (const path of ["/v1/devices", "/v1/profiles", "/v1/api-keys"]) {
    expect([path, await namesByPages(ws, path)]).toEqual([path, IN_ORDER]);
  }
  expect(await namesByPages(waybill.operator, "/v1/workspaces")).toEqual(IN_ORDER);
  const owner = await signedIn(waybill, ws);
  expect((await owner.get("/destinations")).texts("tbody td:first-child a")).toEqual(IN_ORDER);
  expect((await owner.get("/deliveries")).texts("[name=destination_id] option")).toEqual(["Any", ...IN_ORDER]);
});

test("search ignores case in every script, and takes no character as a wildcard", async () => {
  const ws = await waybill.createWorkspace();
  const searches = {
    Ölkeller: ["ölkeller", "ÖLK", "o\u0308lkeller"],
    "Склад 7": ["склад", "СКЛАД"],
    ΟΔΟΣΤΡΩΜΑ: ["οδος", "οδοσ"],
    Straße: ["STRASSE", "straße"],
    İzmir: ["izmir", "İZMİR"],
    Isıtıcı: ["ısıtıcı", "ISITICI"],
    "100% up": ["%", "0% UP"],
    "a_b\\c": ["_", "\\"],
  };
  for (const name of Object.keys(searches)) await ws.createDevice({ name });
  await ws.createDevice({ name: "9", external_id: "ЖК-1" });

  for (const [name, terms] of Object.entries({ ...searches, 9: ["жк-1"] })) {
    for (const search of terms) {
      const { data } = await ws.get(`/v1/devices?${new URLSearchParams({ search })}`);
      expect([search, data.map((device) => device.name)]).toEqual([search, [name]]);
    }
  }
});
