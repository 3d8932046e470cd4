// The server makes a form act once, by its form_id. A refresh would change that ID between two clicks, and a page that
// the Back button restores would bring an ID that is used up. So the page's forms take an ID that lasts for one showing.
const newFormId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
let formId = newFormId();

addEventListener("pageshow", ({ persisted }) => {
  if (persisted) formId = newFormId();
});

document.addEventListener("formdata", ({ target, formData }) => {
  if (formData.has("form_id") && !target.closest("dialog")) formData.set("form_id", formId);
});

// The second half of a double click must not press a button that the first half put under the pointer.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("dialog .button, main:has([data-secret]) .button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
