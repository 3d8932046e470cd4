import {
  type AuditFacts,
  clientAddressOf,
  isFailure,
  readAudit,
  readFacts,
  severityOf,
  withRawJson,
} from "./event-facts.ts";

interface Classified {
  category_uid: number;
  class_uid: number;
  activity_id: number;
  [attribute: string]: unknown;
}

const OTHER = 99;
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

function classifyAudit(audit: AuditFacts): Classified {
  const { action, actor, target } = audit;
  const user = { uid: actor.id ?? undefined, name: actor.label ?? actor.kind };
  const ip = clientAddressOf(audit);
  const common = { category_uid: 3, status_id: isFailure(audit) ? 2 : 1, src_endpoint: ip && { ip } };
  const signIn = AUTHENTICATION_ACTIVITIES.get(action);
  if (signIn) return { ...common, class_uid: 3002, activity_id: signIn, user, service: { name: "Waybill" } };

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

/** Sign-ins are Authentication, other audit events Entity Management, and all else the Base Event. */
export function toOcsfEvent(envelope: string): string {
  const event = readFacts(envelope);
  const audit = readAudit(event);
  const classified: Classified = audit
    ? classifyAudit(audit)
    : { category_uid: 0, class_uid: 0, activity_id: OTHER, activity_name: event.type };
  const attributes = {
    ...classified,
    type_uid: classified.class_uid * 100 + classified.activity_id,
    severity_id: SEVERITY_IDS[severityOf(event)],
    time: Date.parse(event.timestamp),
    metadata: {
      version: "1.8.0",
      product: { name: "Waybill", vendor_name: "Waybill" },
      uid: event.id,
      event_code: event.type,
      tenant_uid: event.workspace_id,
      correlation_uid: event.correlation_id,
      logged_time: event.received_at && Date.parse(event.received_at),
    },
  };
  return withRawJson(attributes, "unmapped", envelope);
}
