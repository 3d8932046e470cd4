// A thread of the schema worker. It ends that process once the server is gone, even while a pattern blocks the rest.

const server = process.ppid;
setInterval(() => process.ppid === server || process.kill(process.pid, "SIGKILL"), 1000);
