import type { EventFacts } from "./event-facts.ts";

/** `user` is the event's actor, and `product` the name that the installation goes by. */
type Subject = { event: EventFacts; user: object; product: string };

type ClassDefinition = {
  name: string;
  /** The names of its activities, from number 1 on. Every class also has 0, Unknown, and 99, Other. */
  activities: string[];
  /** The attributes that the class requires. A stand-in fills one that the event says nothing about. */
  required(subject: Subject): object;
};

export const OTHER_ACTIVITY = 99;
export const UNKNOWN = { name: "unknown" };
const CRUD = ["Create", "Read", "Update", "Delete"];

function resourceOf({ resource }: EventFacts): object {
  return resource ? { type: resource.type, uid: resource.id } : UNKNOWN;
}

/** The classes of OCSF 1.8 whose required attributes an envelope can fill. */
export const OCSF_CLASSES: Record<number, ClassDefinition> = {
  3001: {
    name: "Account Change",
    activities: [
      "Create",
      "Enable",
      "Password Change",
      "Password Reset",
      "Disable",
      "Delete",
      "Attach Policy",
      "Detach Policy",
      "Lock",
      "MFA Factor Enable",
      "MFA Factor Disable",
      "Unlock",
    ],
    // `user` is the account that was changed, which need not be the actor's.
    required: ({ event, user }) => ({ user: event.resource ? { uid: event.resource.id } : user }),
  },
  3002: {
    name: "Authentication",
    activities: [
      "Logon",
      "Logoff",
      "Authentication Ticket",
      "Service Ticket Request",
      "Service Ticket Renew",
      "Preauth",
      "Account Switch",
    ],
    required: ({ user, product }) => ({ user, service: { name: product } }),
  },
  3004: {
    name: "Entity Management",
    activities: [
      ...CRUD,
      "Move",
      "Enroll",
      "Unenroll",
      "Enable",
      "Disable",
      "Activate",
      "Deactivate",
      "Suspend",
      "Resume",
    ],
    required: ({ event }) => ({ entity: resourceOf(event) }),
  },
  6001: {
    name: "Web Resources Activity",
    activities: [...CRUD, "Search", "Import", "Export", "Share"],
    required: ({ event }) => ({ web_resources: [resourceOf(event)] }),
  },
  6003: {
    name: "API Activity",
    activities: CRUD,
    required: ({ event, user }) => ({
      actor: { user },
      api: { operation: event.type },
      src_endpoint: event.source_ip ? { ip: event.source_ip } : UNKNOWN,
    }),
  },
};

/** Undefined where the class has no such activity. */
export function activityName(classUid: number, activityId: number): string | undefined {
  if (activityId === OTHER_ACTIVITY) return "Other";
  return activityId === 0 ? "Unknown" : OCSF_CLASSES[classUid]?.activities[activityId - 1];
}
