import { Window } from "happy-dom";
import { addUser } from "../../src/accounts/members.ts";
import { createSignInLink } from "../../src/accounts/sign-in.ts";

export const PASSWORD = "a long enough password";

const parser = new new Window({
  settings: { disableJavaScriptFileLoading: true, disableCSSFileLoading: true },
}).DOMParser();

const squeezed = (element) => element.textContent.replace(/\s+/g, " ").trim();

function valuesOf(control) {
  if (control.type === "checkbox") return control.hasAttribute("checked") ? [control.value] : [];
  if (control.tagName !== "SELECT") return [control.value];
  return [(control.querySelector("option[selected]") ?? control.querySelector("option")).getAttribute("value")];
}

/** What a browser would send for this form. */
export function fieldsOf(form) {
  const fields = {};
  for (const control of form.querySelectorAll("input[name], select[name], textarea[name]")) {
    fields[control.name] = [...(fields[control.name] ?? []), ...valuesOf(control)];
  }
  return fields;
}

function encoded(fields) {
  const pairs = Object.entries(fields).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  if (!pairs.some(([, value]) => value instanceof Blob)) return new URLSearchParams(pairs);
  const data = new FormData();
  for (const [name, value] of pairs) data.append(name, value);
  return data;
}

/** A browser without scripts: it keeps cookies, follows redirects unless told not to, and fills in forms. */
export function visitor(origin) {
  const cookies = new Map();

  async function send(path, { method = "GET", fields = undefined, headers = {}, follow = true } = {}) {
    const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
    const response = await fetch(origin + path, {
      method,
      body: fields && encoded(fields),
      headers: { cookie, ...headers },
      redirect: "manual",
    });
    for (const { name, value } of response.headers.getSetCookie().map((line) => Bun.Cookie.parse(line))) {
      if (value) cookies.set(name, encodeURIComponent(value));
      else cookies.delete(name);
    }
    const html = await response.text();
    const location = response.headers.get("location");
    if (location && follow) return send(location);
    let document = null;
    const all = (selector) => {
      document ??= parser.parseFromString(html, "text/html");
      return [...document.querySelectorAll(selector)];
    };
    const form = () => all("form[method=post]").find((each) => !each.closest(".menu"));
    return {
      path,
      status: response.status,
      headers: response.headers,
      location,
      html,
      all,
      texts: (selector) => all(selector).map(squeezed),
      text: (selector = "main") => all(selector).map(squeezed).join(" | "),
      fields: () => fieldsOf(form()),
      /** Sends the page's form as it stands, with these changes. */
      submit: (changes = {}, options = {}) =>
        post(form().getAttribute("action"), { ...fieldsOf(form()), ...changes }, options),
    };
  }

  const post = (path, fields = {}, options = {}) => send(path, { method: "POST", fields, ...options });
  const submit = async (path, changes, options = {}) => (await send(path)).submit(changes, options);
  return { cookies, get: send, post, submit };
}

export async function addMember(
  waybill,
  workspace,
  role,
  { email = `${role}-${crypto.randomUUID()}@example.com`, operator = false } = {},
) {
  const { id } = await addUser(waybill.app, { email, workspace_id: workspace.id, role, password: PASSWORD, operator });
  return { id, email, link: await createSignInLink(waybill.app, email) };
}

/** A new member of the workspace, signed in. `act` posts as a button on one of that workspace's pages does. */
export async function signedIn(waybill, workspace, role = "owner", options = {}) {
  const { link, ...member } = await addMember(waybill, workspace, role, options);
  const browser = visitor(waybill.url);
  await browser.post(link, {}, { follow: false });
  const act = (path, fields = {}, more = {}) => browser.post(path, { workspace: workspace.id, ...fields }, more);
  return { ...browser, ...member, act };
}
