// Usage: ODA PROMPT. One run through the npm package @deepseek-ai/dsh-sdk-client.

import { DeepSeekHarness } from "@deepseek-ai/dsh-sdk-client";

const [command, prompt] = process.argv.slice(2);
const harness = new DeepSeekHarness({ launch: { command, args: ["sdk"] } });
console.log(JSON.stringify(await harness.run(prompt)));
await harness.close();
