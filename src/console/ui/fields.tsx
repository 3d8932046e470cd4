/** @jsxImportSource hono/jsx */
import type { Child, FC } from "hono/jsx";
import { typed } from "../http/form-data.ts";
import { useVisit } from "./context.ts";
import { useFault, useRefused } from "./form.tsx";
import { sentence } from "./words.ts";

type FieldProps = {
  name: string;
  label: Child;
  hint?: Child;
  value?: string | number | null;
  /** `field=a,b`: shown only while that field has one of those values. */
  when?: string;
  look?: string;
  [attribute: string]: unknown;
};

export type Option = [value: string, label: string];

export function optionsOf(codes: readonly string[]): Option[] {
  return codes.map((code) => [code, sentence(code)]);
}

/** A dialog's fields share a page with that page's own. */
function useFieldId(name: string): string {
  return `${useVisit().c.req.header("hx-target") === "dialog#dialog" ? "dialog" : "field"}-${name}`;
}

function useControl({ name, label, hint, value, when, look = "", ...attributes }: FieldProps) {
  const refused = useRefused();
  const fault = useFault(name);
  const id = useFieldId(name);
  const note = fault ?? hint;
  const labelled = <label for={id}>{label}</label>;
  const noted = note && (
    <small id={`${id}-note`} class={fault && "error"}>
      {note}
    </small>
  );
  return {
    text: refused ? typed(refused.values, name) : String(value ?? ""),
    attributes: {
      id,
      name,
      "aria-invalid": fault && "true",
      "aria-describedby": note ? `${id}-note` : undefined,
      ...attributes,
    },
    frame: (control: Child, kind = "field") => (
      <div class={`${kind} ${look}`} data-when={when}>
        {kind === "check" ? [control, labelled] : [labelled, control]}
        {noted}
      </div>
    ),
  };
}

export const Input: FC<FieldProps> = (props) => {
  const { text, attributes, frame } = useControl(props);
  return frame(<input autocomplete="off" spellcheck={false} {...attributes} value={text} />);
};

export const NumberInput: FC<FieldProps> = (props) => <Input inputmode="decimal" {...props} />;

/** The one kind of field that a refused form does not bring back. */
export const SecretInput: FC<FieldProps> = (props) => {
  const wasTyped = Boolean(useRefused()?.values.get(props.name));
  const { attributes, frame } = useControl({
    ...props,
    hint: wasTyped ? "Type it again: secrets are never sent back." : props.hint,
  });
  return frame(<input type="password" autocomplete="new-password" {...attributes} />);
};

export const TextArea: FC<FieldProps> = (props) => {
  const { text, attributes, frame } = useControl(props);
  return frame(
    <textarea rows={4} spellcheck={false} {...attributes}>
      {text}
    </textarea>,
  );
};

export const Select: FC<FieldProps & { options: Option[] }> = ({ options, ...props }) => {
  const { text, attributes, frame } = useControl(props);
  // A value that is not on the list, such as a deleted device, must not silently become another.
  const all: Option[] = !text || options.some(([value]) => value === text) ? options : [...options, [text, text]];
  return frame(
    <select {...attributes}>
      {all.map(([value, label]) => (
        <option value={value} selected={value === text}>
          {label}
        </option>
      ))}
    </select>,
  );
};

export const Checkbox: FC<FieldProps & { checked?: boolean }> = ({ checked, ...props }) => {
  const { text, attributes, frame } = useControl({ ...props, value: checked ? "on" : "" });
  return frame(<input type="checkbox" {...attributes} checked={text !== ""} />, "check");
};
