import type { App } from "../db/app.ts";
import type { Stoppable } from "../platform/jobs.ts";
import { makeReceipt } from "../protocol/receipt.ts";
import type { Arrival, FrameResult } from "./arrival.ts";
import { commitGroup } from "./group-commit.ts";
import { createIntake } from "./intake.ts";
import { createSenders, type Sender } from "./senders.ts";
import { openSocket, type Reply } from "./socket.ts";
import { createWaitingLine, type WaitingLine } from "./waiting-line.ts";

export type Gateway = Stoppable & { port: number };

export async function startGateway(app: App): Promise<Gateway> {
  const senders = createSenders(app);
  const counts = new Map<FrameResult, number>();
  let stopping = false;

  // A labelled counter costs more than checking a frame does, so counts are handed over once a turn of the event loop.
  function count(result: FrameResult, frames = 1): void {
    if (counts.size === 0) {
      setImmediate(() => {
        for (const [label, total] of counts) app.metrics.frames.inc({ result: label }, total);
        counts.clear();
      });
    }
    counts.set(result, (counts.get(result) ?? 0) + frames);
  }

  async function commit(group: Arrival[]): Promise<number> {
    const stopTimer = app.metrics.commitSeconds.startTimer();
    try {
      const outcomes = await commitGroup(app, group);
      stopTimer();
      app.metrics.commitFrames.observe(outcomes.length);
      const receipts: Reply[] = [];
      outcomes.forEach((outcome, index) => {
        const { header, sender, datagram } = group[index] as Arrival;
        count(outcome);
        if (outcome === "unknown_credential" && senders.get(header.wireId) === sender) senders.forget(header.wireId);
        if (!header.wantsReceipt || (outcome !== "accepted" && outcome !== "duplicate")) return;
        receipts.push({
          bytes: makeReceipt(sender.keys, header.sequence),
          port: datagram.port,
          address: datagram.address,
        });
      });
      socket.send(receipts);
      return outcomes.length;
    } catch (err) {
      app.log.warn({ err, frames: group.length }, "a group was not committed, so it gets no receipts");
      count("commit_failed", group.length);
      return group.length;
    }
  }

  // Two lines keep this process and the database busy at once. They share no workspace, so neither waits for the other.
  const even = createWaitingLine(commit);
  const odd = createWaitingLine(commit);
  const lineOf = ({ profile }: Sender): WaitingLine => (profile.workspace_id.charCodeAt(0) % 2 === 0 ? even : odd);

  const intake = createIntake(app, senders, {
    hasRoom: (sender) => lineOf(sender).hasRoom(),
    add: (arrival) => lineOf(arrival.sender).add(arrival),
    count,
  });
  const socket = await openSocket({ host: app.settings.udpHost, port: app.settings.udpPort }, app.log, (datagram) => {
    if (!stopping) intake.receive(datagram);
  });

  return {
    port: socket.port,
    async stop(): Promise<void> {
      stopping = true;
      await intake.drained();
      await Promise.all([even.drained(), odd.drained()]);
      socket.close();
    },
  };
}
