/** The runtime as a child process: its lines of output, how it ended, and the stages of stopping it. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";

import { TransportClosedError } from "./errors.js";
import { within } from "./time.js";

const TAIL_LINES = 400;
const TAIL_LINE_LENGTH = 8192;

/** Exit and the end of output come in either order. This is how long the first waits for the second. */
const SETTLE_MS = 1000;

/** What to start. */
export interface Command {
  /** What errors call the process. */
  readonly description: string;
  readonly file: string;
  readonly args: readonly string[];
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
}

/** A started process. */
export class RuntimeProcess {
  /** Resolves, after the last line of output, with the error that says why no more will come. */
  readonly gone: Promise<TransportClosedError>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<true>;
  /** The last item is the line that is still being written. */
  #stderr: string[] = [""];

  constructor({ description, file, args, cwd, env }: Command, onLine: (line: string) => void) {
    const child = spawn(file, args, { cwd, env, windowsHide: true });
    this.#child = child;
    // The listener stays, because an error event without one would end the caller's process.
    const event = <T>(source: NodeJS.EventEmitter, name: string): Promise<T> =>
      new Promise((resolve) => source.on(name, resolve));

    const failed = event<Error>(child, "error");
    if (child.pid === undefined) {
      this.#exited = Promise.resolve(true);
      this.gone = failed.then(({ message }) => new TransportClosedError(`${description} did not start: ${message}`));
      return;
    }
    child.stdout.setEncoding("utf8").on("data", splitter(onLine));
    child.stderr.setEncoding("utf8").on("data", this.#keepTail.bind(this));
    this.#exited = event(child, "exit").then(() => true);
    const closed = event(child, "close");
    this.gone = Promise.race([this.#exited, event(child.stdout, "close"), event(child.stdin, "error")])
      .then(() => within(SETTLE_MS, closed, () => null))
      .then(() => this.#obituary(description));
  }

  /** The last lines of standard error. */
  get stderrTail(): string {
    return this.#stderr
      .slice(-TAIL_LINES - (this.#stderr.at(-1) ? 0 : 1))
      .join("\n")
      .trimEnd();
  }

  /** Sends one line. If the process no longer reads, {@link gone} says so. */
  send(line: string): void {
    this.#child.stdin.write(`${line}\n`);
  }

  /** Closes standard input, then sends SIGTERM, then SIGKILL, until the process has exited. */
  async stop(eofGraceMs: number, signalGraceMs: number): Promise<void> {
    if (this.#child.pid === undefined) return;
    const exitsWithin = (ms: number): Promise<boolean> => within<boolean>(ms, this.#exited, () => false);
    try {
      this.#child.stdin.end();
      if (await exitsWithin(eofGraceMs)) return;
      // Windows has no SIGTERM: there it would be SIGKILL under another name.
      if (process.platform !== "win32") {
        this.#signal("SIGTERM");
        if (await exitsWithin(signalGraceMs)) return;
      }
      const outcome = this.#signal("SIGKILL");
      if (outcome instanceof Error) throw new Error("SIGKILL failed", { cause: outcome });
      if (await exitsWithin(signalGraceMs)) return;
      throw new Error(`runtime process did not exit within ${signalGraceMs}ms after SIGKILL was ${outcome}`);
    } finally {
      // A descendant may still hold the pipes, which would keep the caller's event loop alive.
      for (const pipe of this.#child.stdio) pipe?.destroy();
      this.#child.unref();
    }
  }

  #signal(signal: NodeJS.Signals): "accepted" | "refused" | Error {
    try {
      return this.#child.kill(signal) ? "accepted" : "refused";
    } catch (error) {
      return error as Error;
    }
  }

  #keepTail(chunk: string): void {
    const lines = `${this.#stderr.pop() ?? ""}${chunk}`.split("\n").map((line) => line.slice(0, TAIL_LINE_LENGTH));
    this.#stderr = this.#stderr.concat(lines).slice(-TAIL_LINES - 1);
  }

  #obituary(description: string): TransportClosedError {
    const { exitCode, signalCode: signal } = this.#child;
    let fate = "closed its end of the connection";
    if (exitCode !== null) fate = `exited with code ${exitCode}`;
    if (signal !== null) fate = `was killed by ${signal}`;
    return new TransportClosedError(`${description} ${fate}`, { exitCode, signal, stderrTail: this.stderrTail });
  }
}

/** Splits at line feeds alone. `node:readline` also splits at U+2028, which a JSON string may hold as it is. */
function splitter(onLine: (line: string) => void): (chunk: string) => void {
  let unfinished = "";
  return (chunk) => {
    const pieces = chunk.split("\n");
    pieces[0] = unfinished + (pieces[0] ?? "");
    unfinished = pieces.pop() ?? "";
    for (const line of pieces) onLine(line);
  };
}
