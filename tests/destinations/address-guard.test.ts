import { describe, expect, test } from "bun:test";
import { createAddressGuard } from "../../src/destinations/address-guard.ts";

// These checks are pure: no address in this file is connected to or looked up.
const words = (text) => text.trim().split(/\s+/);

describe("with no networks opened", () => {
  const guard = createAddressGuard([]);

  test.each(
    words(`
      127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 0x7f.1 127.0.0.1. ①②⑦.0.0.1 %31%32%37.0.0.1 0 0.0.0.0
      10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 169.254.169.254 168.63.129.16
      192.0.0.1 192.0.2.1 198.18.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
      [::] [::1] [0:0:0:0:0:0:0:1] [fe80::1] [fc00::1] [fdaa::3] [fec0::1] [ff02::1] [2001:db8::1] [100::1] [4000::1]
      [::ffff:127.0.0.1] [::ffff:7f00:1] [::ffff:8.8.8.8] [::127.0.0.1] [::ffff:0:10.0.0.1] [64:ff9b::10.0.0.1]
      [64:ff9b:1::1] [2002:7f00:1::] [2001:0:4136:e378:8000:63bf:3fff:fdd2] [2600::5efe:10.0.0.1]
      localhost LOCALHOST. app.localhost printer.local db.internal intranet
    `),
  )("refuses the host %s", (host) => {
    expect(guard.refuseUrl(`https://${host}/hook`)).toContain("WAYBILL_ALLOW_NETWORKS");
  });

  test.each(
    words(`
      http://example.com http://8.8.8.8 ftp://example.com file:///etc/passwd example.com https://
      https://user:hunter2@example.com https://hunter2@example.com https://example.com:0
    `),
  )("refuses %s without quoting it", (url) => {
    expect(guard.refuseUrl(url)).toStartWith("must ");
    expect(guard.refuseUrl(url)).not.toContain("hunter2");
  });

  test.each(words("example.com example.com.:8443 8.8.8.8 172.32.0.1 [2606:4700::1111]"))("accepts %s", (host) => {
    expect(guard.refuseUrl(`https://${host}/hook?a=1`)).toBeNull();
  });

  test.each(words("010.8.8.8 0x08080808 134744072 8.8.8 2606:4700::1%eth0 example.com"))(
    "refuses the answer %s, which is not a plain address",
    (answer) => expect(guard.permits(answer, "https:")).toBe(false),
  );
});

describe("with networks opened", () => {
  const guard = createAddressGuard(["10.1.0.0/16", "127.0.0.0/8", "fdaa::/16"]);

  test("they may be reached, over plain HTTP too, and nothing beside them", () => {
    for (const address of words("10.1.2.3 127.0.0.1 fdaa::3")) expect(guard.permits(address, "http:")).toBe(true);
    for (const address of words("10.2.0.1 ::1 ::ffff:10.1.2.3")) expect(guard.permits(address, "https:")).toBe(false);
  });

  test("public addresses still need HTTPS", () => {
    expect(guard.permits("8.8.8.8", "https:")).toBe(true);
    expect(guard.permits("8.8.8.8", "http:")).toBe(false);
  });

  test("a name is left for each attempt to judge", () => {
    expect(guard.refuseUrl("http://collector.internal")).toBeNull();
  });

  test("localhost means the loopback addresses that are open", () => {
    expect(guard.fixedAddresses(new URL("http://localhost:3000"))).toEqual(["127.0.0.1"]);
  });
});
