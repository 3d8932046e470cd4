/** @jsxImportSource hono/jsx */

import { raw } from "hono/html";
import { type Child, createContext, type FC, type PropsWithChildren, useContext } from "hono/jsx";
import type { Problem } from "../../platform/errors.ts";
import type { Controls } from "../http/controls.ts";
import { digestsOf, SHOWN } from "../http/edits.ts";
import { typed } from "../http/form-data.ts";
import { FORM_ID, newFormId } from "../http/submit-once.ts";
import { Callout } from "./blocks.tsx";
import { useVisit } from "./context.ts";
import { controlAt, faultsOf, faultText, refusalLines } from "./faults.ts";
import { useOwnWords } from "./portal-words.ts";

/** What a form shares with its fields. They are named as the API names them, so its faults find their fields. */
type FormState = {
  /** The fields drawn so far. */
  controls: Controls;
  /** What was sent, and why it was refused, while the form is shown again. */
  refused?: { values: FormData; problem: Problem };
};

const FormContext = createContext<FormState | null>(null);

export function useForm(): FormState {
  return useContext(FormContext) ?? { controls: new Map() };
}

/** Draws the fields ahead of what stands above them, which needs their labels. */
export async function drawFields(state: FormState, fields: Child): Promise<Child> {
  return raw(await (<FormContext.Provider value={state}>{fields}</FormContext.Provider>).toString());
}

export const Refusal: FC<{ lines: string[] }> = ({ lines }) => (
  <Callout tone="bad" role="alert">
    {lines.map((line) => (
      <p>{useOwnWords(line)} </p>
    ))}
  </Callout>
);

export const Hidden: FC<{ name: string; value: string | undefined }> = ({ name, value }) =>
  value === undefined ? null : <input type="hidden" name={name} value={value} />;

/** Every form that changes something carries these, so that it acts once, and in the workspace that it was drawn for. */
export const FormIdentity: FC = () => (
  <>
    <Hidden name="workspace" value={useVisit().session?.actor?.workspace_id} />
    <Hidden name={FORM_ID} value={newFormId()} />
  </>
);

type FormProps = PropsWithChildren<{
  /** For a form that shows stored values. Its handler then gets the present value of each field that is untouched. */
  edits?: boolean;
  [attribute: string]: unknown;
}>;

/** Posts to the page's own address. When that is refused, it comes back with what was typed, and the reason. */
export const Form: FC<FormProps> = async ({ edits, children, ...attributes }) => {
  const { url, form, refusal, controls = new Map() } = useVisit();
  // A request that was refused before it could be read has nothing to bring back.
  const refused = refusal && !form.keys().next().done ? { values: form, problem: refusal } : undefined;
  const fields = await drawFields({ controls, refused }, children);
  return (
    <form class="stack" method="post" action={url.pathname + url.search} {...attributes}>
      {refusal && <Refusal lines={refusalLines(refusal, controls, form)} />}
      {fields}
      {edits && <Hidden name={SHOWN} value={typed(form, SHOWN) || digestsOf(controls)} />}
      <FormIdentity />
    </form>
  );
};

export const Submit: FC<PropsWithChildren<{ look?: string }>> = ({ look = "primary", children }) => (
  <button type="submit" class={`button ${look}`}>
    {children}
  </button>
);

export const Actions: FC<{ submit: string; cancel?: string; dismiss?: string; look?: string }> = ({
  submit,
  cancel,
  dismiss = "Cancel",
  look,
}) => (
  <div class="row">
    <Submit look={look}>{submit}</Submit>
    {cancel && (
      <a class="button quiet" href={cancel} data-close>
        {dismiss}
      </a>
    )}
  </div>
);

/** An action that takes no input. */
export const PostButton: FC<PropsWithChildren<{ to: string; look?: string }>> = ({ to, look = "", children }) => (
  <form method="post" action={to}>
    <FormIdentity />
    <Submit look={look}>{children}</Submit>
  </form>
);

export const Section: FC<PropsWithChildren<{ title: string; about: Child; when?: string }>> = ({
  title,
  about,
  when,
  children,
}) => (
  <div class="section" data-when={when}>
    <div>
      <h2>{title}</h2>
      <p>{about}</p>
    </div>
    <div class="stack">{children}</div>
  </div>
);

export function useFault(name: string): string | undefined {
  const { controls, refused } = useForm();
  const fault = faultsOf(refused?.problem).find((each) => controlAt(each, controls)?.[0] === name);
  const text = fault && refused && faultText(fault, controls, refused.values);
  return text && useOwnWords(`${text.charAt(0).toUpperCase()}${text.slice(1)}.`);
}

/** Posts the form that it stands in whenever a field changes, and shows the answer. */
export const LivePreview: FC<{ path: string; delayMs: number }> = ({ path, delayMs }) => (
  <div
    id="preview"
    class="stack"
    hx-post={path}
    hx-trigger={`load, input from:main delay:${delayMs}ms`}
    hx-target="this"
    hx-swap="innerHTML"
    hx-sync="replace"
  />
);
