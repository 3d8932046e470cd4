/** @jsxImportSource hono/jsx */
import { type Child, createContext, type FC, type PropsWithChildren, useContext } from "hono/jsx";
import type { FieldError } from "../../platform/input.ts";
import { Callout } from "./blocks.tsx";
import { useVisit } from "./context.ts";

/** A refused form's values and faults. Fields are named as the API names them, so its faults find their fields. */
type Refused = { values: FormData; errors: FieldError[] };

const RefusedContext = createContext<Refused | null>(null);

export function useRefused(): Refused | null {
  return useContext(RefusedContext);
}

export const Hidden: FC<{ name: string; value: string | undefined }> = ({ name, value }) =>
  value === undefined ? null : <input type="hidden" name={name} value={value} />;

export const WorkspaceField: FC = () => <Hidden name="workspace" value={useVisit().session?.actor?.workspace_id} />;

type FormProps = PropsWithChildren<{ [attribute: string]: unknown }>;

/** Posts to the page's own address. When that is refused, it comes back with what was typed, and the reason. */
export const Form: FC<FormProps> = ({ children, ...attributes }) => {
  const { url, form, refusal } = useVisit();
  const errors = (refusal?.details.errors ?? []) as FieldError[];
  return (
    <form class="stack" method="post" action={url.pathname + url.search} {...attributes}>
      {refusal && (
        <Callout tone="bad" role="alert">
          {refusal.message}
        </Callout>
      )}
      <RefusedContext.Provider value={refusal ? { values: form, errors } : null}>{children}</RefusedContext.Provider>
      <WorkspaceField />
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
    <WorkspaceField />
    <Submit look={look}>{children}</Submit>
  </form>
);

export const Section: FC<PropsWithChildren<{ title: string; about: Child }>> = ({ title, about, children }) => (
  <div class="section">
    <div>
      <h2>{title}</h2>
      <p>{about}</p>
    </div>
    <div class="stack">{children}</div>
  </div>
);

export function useFault(name: string): string | undefined {
  const error = useRefused()?.errors.find(({ field }) => field === name || field.startsWith(`${name}.`));
  return error && `${error.message.charAt(0).toUpperCase()}${error.message.slice(1).replace(/\.$/, "")}.`;
}
