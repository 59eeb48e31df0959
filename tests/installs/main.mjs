// Usage: PROVIDER MODEL. A user's first program: one run through the installed oda-sdk and the oda on PATH.

import { Oda } from "oda-sdk";

const [provider, model] = process.argv.slice(2);
const oda = new Oda({ provider, model });
console.log((await oda.run("Leave a note.")).finalResponse);
await oda.close();
