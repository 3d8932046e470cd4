// SIGKILL is the one signal that the launcher can't pass on. Without this, Waybill would live on and hold its ports.
const launcher = process.ppid;

setInterval(() => {
  if (process.ppid !== launcher) process.kill(process.pid, "SIGKILL");
}, 100).unref();
