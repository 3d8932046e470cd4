import * as v from "valibot";
import { name, type Parser, text } from "./input.ts";

/** The product that the portal appears as. */
export type Branding = { name: string; logo_url: string | null; color: string | null };

const MAX_LOGO_LENGTH = 65_536;
const IMAGE_DATA = /^data:image\/(png|jpeg|gif|webp|svg\+xml);base64,[A-Za-z\d+/]+={0,2}$/;

/** Only these characters, since an origin is copied into a Content-Security-Policy, where `*` and `;` have meaning. */
export function isPlainOrigin(origin: string | undefined): boolean {
  return /^https?:\/\/[a-z\d-]+(\.[a-z\d-]+)*(:\d+)?$/.test(origin ?? "");
}

function isLogo(url: string): boolean {
  const parsed = URL.parse(url);
  return IMAGE_DATA.test(url) || (/^https:\/\/\S+$/.test(url) && isPlainOrigin(parsed?.origin) && !parsed?.username);
}

export const BRANDING_FIELDS: Record<keyof Branding, Parser<string>> = {
  name,
  logo_url: v.pipe(
    text(MAX_LOGO_LENGTH),
    v.check(isLogo, "must be an https:// URL, or a data: URL of a PNG, JPEG, GIF, WebP or SVG image in base64"),
  ),
  color: v.pipe(v.string(), v.regex(/^#[\da-f]{6}$/i, "must be six hex digits after a #, such as #0b7a5b")),
};
