/** Subscriptions, and which notifications belong to a run. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { TransportClosedError } from "oda-sdk";

import { standIn } from "./support/fixture.js";

const counter = ({ notify, die }) => ({
  count({ to }) {
    for (let n = 1; n <= to; n++) notify("number", { n });
    return {};
  },
  crash: () => die("", 9),
});

test("a run keeps its own tree from the receipt on, and nothing else", async (t) => {
  const { oda } = standIn(t, ({ notify, receipt, idle, say }) => ({
    "session/prompt"() {
      const text = (text) => ({ type: "text", text });
      const start = (parentSessionId, childSessionId) =>
        notify("subagent.started", { parentSessionId, childSessionId });
      receipt("root", "earlier");
      say("root", text("stale"));
      idle("root");
      receipt("root");
      say("root", text("draft"));
      start("root", "child");
      start("child", "grandchild");
      start("stranger", "other");
      say("root", { type: "reasoning", text: "hm" }, text("the "), text("answer"));
      for (const session of ["child", "grandchild", "stranger", "other"]) idle(session);
      say("child", text("a child's answer"));
      notify("subagent.finished", { parentSessionId: "root", childSessionId: "child" });
      idle("root");
      say("root", text("too late"));
      return { messageId: "m1" };
    },
  }));
  const { finalResponse, events, notifications } = await oda.run("Hi", { sessionId: "root" });
  assert.equal(finalResponse, "the answer");
  assert.equal(events.length, 3);
  assert.deepEqual(
    notifications.map(({ params }) => params.sessionId ?? `>${params.childSessionId}`).join(" "),
    "root root >child >grandchild root child grandchild child >child root",
  );
});

test("a listener that throws fails its run, and the next run is served", async (t) => {
  const failure = new Error("listener");
  const fail = () => {
    throw failure;
  };
  const streaming = ({ turn, notify }) => ({
    "session/prompt": turn((sessionId, text) => text === "stream" && notify("session.delta", { sessionId, text })),
  });
  const { oda, seen } = standIn(t, streaming, { onDelta: fail });
  await assert.rejects(oda.run("stream"), failure);
  await assert.rejects(oda.run("Hi", { onNotification: fail }), failure);
  await oda.run("Hi");
  assert.equal(seen("session/close").length, 3);
});

test("each subscription gets what its filter passes, in order", async (t) => {
  const { client } = standIn(t, counter).oda;
  const [all, even] = [client.subscribe(), client.subscribe(({ params }) => params.n % 2 === 0)];
  const broken = client.subscribe(() => assert.fail("bad filter"));
  assert.equal(all.tryNext(), undefined);
  const waiting = [all.next(), all.next()];
  await client.request("count", { to: 4 });
  assert.deepEqual(
    (await Promise.all(waiting)).map(({ params }) => params.n),
    [1, 2],
  );
  assert.deepEqual(all.tryNext(), { method: "number", params: { n: 3 } });
  assert.deepEqual([even.tryNext().params.n, even.tryNext().params.n, even.tryNext()], [2, 4, undefined]);
  await assert.rejects(broken.next(), /bad filter/);
});

test("leaving a loop closes the subscription, and closing it ends a loop", async (t) => {
  const { client } = standIn(t, counter).oda;
  const [left, closed, read] = [client.subscribe(), client.subscribe(), []];
  await client.request("count", { to: 3 });
  for await (const { params } of left) if (params.n === 1) break;
  await assert.rejects(left.next(), TransportClosedError);
  for await (const { params } of closed) {
    if (read.push(params.n) === 2) closed.close();
  }
  assert.deepEqual(read, [1, 2]);
});

test("when the runtime dies, a reader drains what was delivered and then throws", async (t) => {
  const { client } = standIn(t, counter).oda;
  const [subscription, read] = [client.subscribe(), []];
  await client.request("count", { to: 3 });
  await assert.rejects(client.request("crash"), { exitCode: 9 });
  const readAll = async () => {
    for await (const { params } of subscription) read.push(params.n);
  };
  await assert.rejects(readAll, { exitCode: 9 });
  assert.deepEqual(read, [1, 2, 3]);
  await assert.rejects(client.subscribe().next(), { exitCode: 9 });
});

test("after close(), what is unread is dropped", async (t) => {
  const { client } = standIn(t, counter).oda;
  const subscription = client.subscribe();
  await client.request("count", { to: 3 });
  await client.close();
  assert.equal(subscription.tryNext(), undefined);
  await assert.rejects(subscription.next(), TransportClosedError);
  await assert.rejects(client.subscribeSessionTree("a").next(), TransportClosedError);
});
