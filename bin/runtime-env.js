// On a machine with memory to spare, Bun lets garbage grow to several times the live heap. This has it size its heap as
// on a small one. Bun reads it only from the environment at start, so the Dockerfile sets it too.
export const RUNTIME_ENV = { BUN_JSC_forceRAMSize: "270000000" };
