import { useVisit } from "./context.ts";

/** Sentences for whoever runs the installation. A customer can't act on them. */
const FOR_OPERATORS = /\b(WAYBILL_\w+|operator|database|overview)\b/;

/** Waybill's own advice or refusal, as the portal's customer reads it. Elsewhere the text is left as it is. */
export function useOwnWords(text: string): string {
  const { portal } = useVisit();
  if (!portal) return text;
  return text
    .replace(/,? (unless|or have) the operator [^.]*/g, "")
    .split(/(?<=\.) /)
    .filter((sentence) => !FOR_OPERATORS.test(sentence))
    .join(" ")
    .replaceAll("Waybill", () => portal.branding.name);
}
