import { X509Certificate } from "node:crypto";
import { iso } from "../platform/time.ts";

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

function certificatesIn(pem: string): X509Certificate[] {
  return (pem.match(CERTIFICATE) ?? []).map((block) => new X509Certificate(block));
}

export function holdsOnlyCertificates(pem: string): boolean {
  if (pem.replace(CERTIFICATE, "").includes("-----")) return false;
  try {
    return certificatesIn(pem).length > 0;
  } catch {
    return false;
  }
}

/** A browser sends a saved `ca_pem` back with other line endings. */
export function isSamePem(a: string, b: string | undefined): boolean {
  return a.replace(/\s/g, "") === b?.replace(/\s/g, "");
}

function isSelfSigned(certificate: X509Certificate): boolean {
  return certificate.subject === certificate.issuer && certificate.verify(certificate.publicKey);
}

const quoted = (name: string | undefined): string => JSON.stringify((name ?? "").replaceAll("\n", ", "));

/**
 * Why no server could be verified with these certificates, or null. TLS trusts a chain only if it ends in a self-signed
 * certificate that is valid now: a root, or the server's own. `nowMs` is the process's time, which TLS goes by.
 */
export function whyUnusable(pem: string, nowMs: number): string | null {
  const certificates = certificatesIn(pem);
  const roots = certificates.filter(isSelfSigned);
  if (roots.some((root) => root.validFromDate.getTime() <= nowMs && nowMs <= root.validToDate.getTime())) return null;

  const [root] = roots;
  if (root) {
    const fault =
      nowMs < root.validFromDate.getTime()
        ? `is not valid before ${iso(root.validFromDate)}`
        : `expired on ${iso(root.validToDate)}`;
    return `can verify nothing: ${quoted(root.subject)} ${fault}`;
  }
  const last = certificates.at(-1) as X509Certificate;
  const kind = last.ca ? "an intermediate authority" : "a server's certificate";
  return `can verify nothing: it has no root certificate. ${quoted(last.subject)} is ${kind}, issued by ${quoted(last.issuer)}. Add the root of that chain`;
}
