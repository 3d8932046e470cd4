import { createContext, useContext } from "hono/jsx";
import { hasRole, type MemberRole } from "../../accounts/actor.ts";
import type { Visit } from "../http/visit.ts";

export const VisitContext = createContext<Visit | null>(null);

export function useVisit(): Visit {
  const visit = useContext(VisitContext);
  if (!visit) throw new Error("A view was rendered outside a request.");
  return visit;
}

export function useRole(needed: MemberRole): boolean {
  const actor = useVisit().session?.actor;
  return Boolean(actor && hasRole(actor, needed));
}
