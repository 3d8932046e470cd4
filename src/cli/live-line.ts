const TERMINAL_REFRESH_MS = 250;
const LOG_REFRESH_MS = 5000;
const ERASE_LINE = "\r\x1b[K";

export const counted = (count: number, noun: string, plural = `${noun}s`): string =>
  `${count.toLocaleString("en-US")} ${count === 1 ? noun : plural}`;

/** Keeps a status line up to date: in place on a terminal, as a line now and then in a log. Gives its stop function. */
export function showLiveLine(describe: () => string): () => void {
  const { stdout } = process;
  // A line that wraps can't be erased.
  const draw = (): boolean =>
    stdout.write(stdout.isTTY ? ERASE_LINE + describe().slice(0, (stdout.columns || 80) - 1) : `${describe()}\n`);
  const timer = setInterval(draw, stdout.isTTY ? TERMINAL_REFRESH_MS : LOG_REFRESH_MS);
  return () => {
    clearInterval(timer);
    stdout.write(`${stdout.isTTY ? ERASE_LINE : ""}${describe()}\n`);
  };
}
