import {
  type AuditFacts,
  clientAddressOf,
  countOf,
  DEFAULT_SIEM_NAME,
  type EventFacts,
  isFailure,
  readAudit,
  readFacts,
  type SiemOptions,
  severityOf,
  withRawJson,
} from "./event-facts.ts";
import { activityName, OCSF_CLASSES, OTHER_ACTIVITY as OTHER, UNKNOWN } from "./ocsf-classes.ts";

interface Classified {
  category_uid: number;
  class_uid: number;
  activity_id: number;
  [attribute: string]: unknown;
}

const STATUS_IDS = { unknown: 0, success: 1, failure: 2 };
/** OCSF's `severity_id` for each severity from 0 to 10. */
const SEVERITY_IDS = [1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5];
const AUTHENTICATION_ACTIVITIES = new Map([
  ["user.signed_in", 1],
  ["user.sign_in_failed", 1],
  ["user.signed_out", 2],
]);
const ENTITY_ACTIVITIES: [RegExp, number][] = [
  [/\.(created|added|imported|published)$/, 1],
  [/[._](updated|changed|rotated|paused|resumed)$/, 3],
  [/\.(deleted|removed|revoked)$/, 4],
];

function classifyAudit(audit: AuditFacts, product: string): Classified {
  const { action, actor, target } = audit;
  const user = { uid: actor.id ?? undefined, name: actor.label ?? actor.kind };
  const ip = clientAddressOf(audit);
  const common = { category_uid: 3, status_id: isFailure(audit) ? 2 : 1, src_endpoint: ip && { ip } };
  const signIn = AUTHENTICATION_ACTIVITIES.get(action);
  if (signIn) return { ...common, class_uid: 3002, activity_id: signIn, user, service: { name: product } };

  const activity_id = ENTITY_ACTIVITIES.find(([verbs]) => verbs.test(action))?.[1] ?? OTHER;
  return {
    ...common,
    class_uid: 3004,
    activity_id,
    activity_name: activity_id === OTHER ? action : undefined,
    actor: { user },
    entity: target.id ? { type: target.type, uid: target.id } : { type: target.type, name: target.type },
  };
}

/** By the class that its catalogue entry named at acceptance, or else as the Base Event. */
function classify(event: EventFacts, product: string): Classified {
  const { class_uid, activity_id } = event.ocsf ?? { class_uid: 0, activity_id: OTHER };
  const user = event.actor && { uid: event.actor.id, name: event.actor.name };
  return {
    category_uid: Math.floor(class_uid / 1000),
    class_uid,
    activity_id,
    activity_name: activity_id === OTHER ? event.type : activityName(class_uid, activity_id),
    status_id: event.outcome && STATUS_IDS[event.outcome],
    actor: user && { user },
    src_endpoint: event.source_ip && { ip: event.source_ip },
    ...OCSF_CLASSES[class_uid]?.required({ event, user: user ?? UNKNOWN, product }),
  };
}

/** Sign-ins are Authentication, and other audit events Entity Management. */
export function toOcsfEvent(envelope: string, { vendor, product = DEFAULT_SIEM_NAME }: SiemOptions): string {
  const event = readFacts(envelope);
  const audit = readAudit(event);
  const classified = audit ? classifyAudit(audit, product) : classify(event, product);
  const attributes = {
    ...classified,
    type_uid: classified.class_uid * 100 + classified.activity_id,
    severity_id: SEVERITY_IDS[severityOf(event)],
    count: vendor && countOf(event, audit),
    time: Date.parse(event.timestamp),
    metadata: {
      version: "1.8.0",
      product: { name: product, vendor_name: vendor ?? DEFAULT_SIEM_NAME },
      uid: event.id,
      event_code: event.type,
      tenant_uid: event.workspace_id,
      correlation_uid: event.correlation_id,
      logged_time: event.received_at && Date.parse(event.received_at),
    },
  };
  return withRawJson(attributes, "unmapped", envelope);
}
