import type { App } from "./app.ts";

/** State that is made on first use, once for each App. */
export function perApp<State>(create: (app: App) => State): (app: App) => State {
  const states = new WeakMap<App, State>();
  return (app) => {
    const state = states.get(app) ?? create(app);
    states.set(app, state);
    return state;
  };
}
