const connection = document.querySelector(".connection");
const isPoll = (ctx) => ctx.sourceElement.matches("[data-live]");

function isBeingRead(region) {
  const selection = getSelection();
  return !selection.isCollapsed && region.contains(selection.anchorNode);
}

document.addEventListener("htmx:config:request", (event) => {
  const { ctx } = event.detail;
  const { workspace } = document.body.dataset;
  if (workspace) ctx.request.headers["x-workspace"] = workspace;
  const isResting = document.hidden || document.querySelector("dialog[open]") || isBeingRead(ctx.sourceElement);
  if (isPoll(ctx) && isResting) event.preventDefault();
});

// A refresh that fails leaves the last good content in place, and says so.
document.addEventListener("htmx:before:swap", (event) => {
  const { ctx } = event.detail;
  const refusal = ctx.response.headers.get("x-refusal");
  const isLost = ctx.select ? ctx.response.status >= 400 : ctx.response.status >= 500 && !refusal;
  connection.textContent = isLost
    ? `Not up to date. ${decodeURIComponent(refusal ?? "The server does not answer.")}`
    : "";
  if (isLost) event.preventDefault();
});

document.addEventListener("htmx:error", () => {
  connection.textContent = "Not up to date. The server does not answer.";
});

const deadlines = new WeakMap();

// Counted from the server's figure, since this computer's clock may be wrong.
setInterval(() => {
  for (const counter of document.querySelectorAll("[data-countdown]")) {
    const given = counter.dataset.countdown;
    if (deadlines.get(counter)?.given !== given)
      deadlines.set(counter, { given, at: performance.now() + Number(given) });
    const seconds = Math.max(0, Math.ceil((deadlines.get(counter).at - performance.now()) / 1000));
    counter.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  }
}, 250);
