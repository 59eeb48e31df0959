/** From options to a command line, and the check that the executable is the one that this package was made for. */

import { once } from "node:events";
import { accessSync, constants, statSync } from "node:fs";
import { basename, delimiter, resolve } from "node:path";

import { ignore, RequestTimeoutError, SdkProtocolError, TransportClosedError } from "./errors.js";
import type { ClientOptions } from "./options.js";
import { type Command, RuntimeProcess } from "./process.js";
import { within } from "./time.js";

/** The version of this package, and so of the runtime that it drives. */
export const VERSION = "0.1.0";

/** The command that starts the runtime, with the environment as it is now. */
export function commandOf(options: ClientOptions): Command {
  const { odaBin = "oda", profile = "sdk", patches = [], odaHome, processCwd = ".", env = process.env } = options;
  const cwd = resolve(processCwd);
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new TransportClosedError(`the runtime cannot start in ${cwd}, which is not a folder; check processCwd`);
  }
  return {
    description: `oda profile "${profile}"`,
    file: basename(odaBin) === odaBin ? findOnPath(odaBin) : resolve(odaBin),
    args: ["--profile", profile, ...patches.flatMap((patch) => ["--patch", resolve(patch)])],
    cwd,
    env: odaHome === undefined ? { ...env } : { ...env, ODA_HOME: resolve(odaHome) },
  };
}

/** Requires that the executable has this package's version. Aborting `signal` fails the check. */
export async function checkVersion(command: Command, timeoutMs: number, signal: AbortSignal): Promise<void> {
  const lines: string[] = [];
  const child = new RuntimeProcess({ ...command, args: ["--version"] }, (line) => lines.push(line));
  const aborted = once(signal, "abort").then(ignore);
  let ending: TransportClosedError | undefined;
  try {
    ending = await within(timeoutMs, Promise.race([child.gone, aborted]), () => {
      throw new RequestTimeoutError("--version", timeoutMs, command.description, child.stderrTail);
    });
  } finally {
    await child.stop(0, timeoutMs);
  }
  signal.throwIfAborted();
  if (ending && ending.exitCode !== 0) throw ending;
  const version = lines.join("\n").trim();
  if (version !== VERSION) {
    throw new SdkProtocolError(`oda-sdk ${VERSION} needs oda ${VERSION}, but ${command.file} has the version`, version);
  }
}

/** Left to itself, `spawn` would search the `PATH` of the child's environment, which the caller may have replaced. */
function findOnPath(name: string): string {
  const folders = process.env.PATH?.split(delimiter).filter(Boolean) ?? [];
  const names = process.platform === "win32" ? [`${name}.exe`, name] : [name];
  const file = folders.flatMap((folder) => names.map((each) => resolve(folder, each))).find(isExecutable);
  if (file !== undefined) return file;
  throw new TransportClosedError(`${name} is not on PATH; install Oda ${VERSION}, or set odaBin to its path`);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
