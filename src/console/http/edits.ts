import * as v from "valibot";
import { Problem } from "../../platform/errors.ts";
import type { FieldError } from "../../platform/input.ts";
import type { Controls } from "./controls.ts";
import { brokenForm, typed } from "./form-data.ts";
import type { Visit } from "./visit.ts";

/** The hidden field in which an edit form carries a digest of each value that it showed. */
export const SHOWN = "shown";

const QUOTED_LENGTH = 200;
const Digests = v.pipe(v.string(), v.parseJson(), v.record(v.string(), v.string()));

/** Browsers drop an input's line breaks and rewrite a text area's, and neither is an edit. */
const digestOf = (text: string): string => Bun.hash(text.replace(/[\r\n]/g, "").trim()).toString(36);

function valuesOf(controls: Controls): [name: string, value: string][] {
  return [...controls].flatMap(([name, { value }]) => (value === undefined ? [] : [[name, value]]));
}

export function digestsOf(controls: Controls): string {
  return JSON.stringify(Object.fromEntries(valuesOf(controls).map(([name, value]) => [name, digestOf(value)])));
}

/** An empty value is left out, as a browser leaves out a box that is not ticked. */
function withValues(form: FormData, values: [string, string][]): FormData {
  const copy = new FormData();
  const replaced = new Map(values);
  for (const [name, value] of form) if (!replaced.has(name)) copy.append(name, value);
  for (const [name, value] of values) if (value) copy.append(name, value);
  return copy;
}

function conflictOver(names: string[], controls: Controls): Problem {
  const errors = names.map((field): FieldError => {
    const reads = controls.get(field)?.reads.slice(0, QUOTED_LENGTH).toWellFormed();
    return { field, message: `was ${reads ? `changed to “${reads}”` : "emptied"} while this form was open` };
  });
  const message = "Nothing was saved. Save again to replace that with what you entered, or cancel to keep it.";
  return new Problem(409, "edit_conflict", message, { errors });
}

/**
 * A three-way merge of what the form showed, what was sent and what `controls` hold now. It replaces `visit.form` with
 * one in which untouched fields have their present values, and refuses a field that both sides changed differently.
 */
export function mergeEdits(visit: Visit, controls: Controls): void {
  const { form } = visit;
  const parsed = v.safeParse(Digests, form.get(SHOWN));
  if (!parsed.success) throw brokenForm();
  const present = valuesOf(controls);
  const fields = present.map(([name, value]) => ({
    name,
    value,
    group: controls.get(name)?.group ?? name,
    shown: parsed.output[name],
    sent: digestOf(typed(form, name)),
    now: digestOf(value),
  }));
  // A field that the form did not show, such as one that an upgrade has added, counts as untouched.
  const edited = new Set(fields.filter(({ shown, sent }) => shown && sent !== shown).map(({ group }) => group));
  const untouched = fields.filter(({ group }) => !edited.has(group));
  const clashes = fields.filter(({ group, shown, sent, now }) => edited.has(group) && now !== shown && now !== sent);

  visit.unedited = withValues(new FormData(), present);
  visit.form = withValues(form, [
    ...untouched.map(({ name, value }): [string, string] => [name, value]),
    [SHOWN, digestsOf(controls)],
  ]);
  if (clashes.length > 0)
    throw conflictOver(
      clashes.map(({ name }) => name),
      controls,
    );
}

type Body = Record<string, unknown>;

function difference(before: Body, after: Body, partial: string[]): Body {
  const changed = Object.entries(after).filter(([key, value]) => !Bun.deepEquals(value, before[key]));
  return Object.fromEntries(
    changed.map(([key, value]) => [
      key,
      partial.includes(key) ? difference(before[key] as Body, value as Body, []) : value,
    ]),
  );
}

/**
 * The part of an API body that the person changed. `bodyOf` turns a form into the whole body.
 * `partial` names the objects in which the API keeps what is left out.
 */
export function changesOf({ form, unedited }: Visit, bodyOf: (form: FormData) => Body, partial: string[] = []): Body {
  return unedited ? difference(bodyOf(unedited), bodyOf(form), partial) : bodyOf(form);
}
