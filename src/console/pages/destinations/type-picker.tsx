/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { catalogueOf } from "../../../catalogue/entries.ts";
import { listOf } from "../../http/form-data.ts";
import { actorOf, useVisit } from "../../ui/context.ts";
import { Checkbox, Input } from "../../ui/fields.tsx";

/** Stands before a type in the name of its checkbox. */
const TICKED = "event_types:";
const EVERY_TYPE = { name: "*", description: "Every type, including those that are added later." };

export function pickedTypes(form: FormData): string[] {
  const ticked = [...form.keys()].flatMap((name) => (name.startsWith(TICKED) ? name.slice(TICKED.length) : []));
  return [...new Set([...ticked.sort(), ...listOf(form, "event_types")])];
}

/** A checkbox for each type of the catalogue, and a field for the patterns that are not among them. */
export const TypePicker: FC<{ value: string[] }> = async ({ value }) => {
  const visit = useVisit();
  const actor = actorOf(visit);
  const choices = [EVERY_TYPE, ...(actor ? await catalogueOf(visit.app, actor) : [])];
  return (
    <>
      <div class="type-picker stack">
        {choices.map(({ name, description }) => (
          <Checkbox
            name={TICKED + name}
            group="event_types"
            label={name === "*" ? "All events" : name}
            hint={description}
            checked={value.includes(name)}
          />
        ))}
      </div>
      <Input
        name="event_types"
        group="event_types"
        label="Other event types"
        value={value.filter((type) => !choices.some(({ name }) => name === type)).join(", ")}
        hint="Exact types, or prefixes such as order.*, with commas between."
      />
    </>
  );
};
