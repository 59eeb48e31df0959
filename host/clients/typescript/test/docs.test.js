/** The examples in the manual and in the README compile under strict types, and run on the real binary. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { ODA_BIN, PACKAGE, PATIENCE_MS, real, REPOSITORY } from "./support/fixture.js";

const node = (args, options) => promisify(execFile)(process.execPath, args, { timeout: PATIENCE_MS, ...options });

test("every example compiles, runs, and prints what its comments say", async (t) => {
  const pages = [join(REPOSITORY, "docs/typescript.md"), join(PACKAGE, "README.md")];
  const examples = pages.flatMap((page) => [...readFileSync(page, "utf8").matchAll(/^```ts\n(.*?)^```/gms)]);
  assert.ok(examples.length > pages.length);

  // Inside the package, its own name resolves as it does for a user.
  const folder = join(PACKAGE, "build/examples");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  examples.forEach(([, source], number) => writeFileSync(join(folder, `${number}.ts`), source));
  const config = {
    extends: "../../tsconfig.json",
    compilerOptions: { rootDir: ".", outDir: "out" },
    include: ["*.ts"],
  };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  await node([join(PACKAGE, "node_modules/typescript/bin/tsc"), "-p", folder]).catch(({ stdout }) =>
    assert.fail(stdout),
  );

  const { root, workspace, env } = await real(t);
  symlinkSync(ODA_BIN, join(root, "oda"));
  for (const [number, [, source]] of examples.entries()) {
    const options = { cwd: workspace, env: { ...env, PATH: `${root}:${env.PATH}` } };
    const { stdout } = await node([join(folder, `out/${number}.js`)], options);
    assert.notEqual(stdout, "", source);
    for (const [, promised] of source.matchAll(/\/\/ Prints: (.*)/g)) assert.ok(stdout.includes(promised), stdout);
  }
});
