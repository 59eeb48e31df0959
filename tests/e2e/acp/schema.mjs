// Validates an agent's frames against the published ACP schema, which is named by the first argument's package.
// Each input line is a list of [frame, method of the request that it answers]; each output line lists the faults.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";

const modules = process.argv[2];
const Ajv = createRequire(join(modules, "ajv/"))("./dist/2020").default;
const { $defs } = JSON.parse(readFileSync(join(modules, "@agentclientprotocol/sdk/schema/v1/schema.json"), "utf8"));

// The schema allows any extra key. Forbid them wherever it describes an object, and forbid `_meta` too.
const COMBINERS = ["allOf", "anyOf", "oneOf"];
const closed = (schema) =>
  ["$ref", ...COMBINERS].some((key) => key in schema) ? { ...tightened(schema), unevaluatedProperties: false } : tightened(schema);

function tightened({ discriminator, ...schema }) {
  for (const key of COMBINERS) if (schema[key]) schema[key] = schema[key].map(tightened);
  if (schema.items) schema.items = closed(schema.items);
  if (schema.properties) {
    const fields = Object.entries(schema.properties).filter(([name]) => name !== "_meta");
    schema.properties = Object.fromEntries(fields.map(([name, field]) => [name, closed(field)]));
  }
  return schema;
}

const ajv = new Ajv({ strict: false, validateFormats: false });
const definitions = Object.entries($defs);
ajv.addSchema({ $id: "acp", $defs: Object.fromEntries(definitions.map(([name, schema]) => [name, tightened(schema)])) });
const validators = new Map();

function faultOf(definition, value) {
  if (!validators.has(definition)) validators.set(definition, ajv.compile(closed({ $ref: `acp#/$defs/${definition}` })));
  const validate = validators.get(definition);
  return validate(value) ? undefined : `not a ${definition}: ${ajv.errorsText(validate.errors).slice(0, 600)}`;
}

function bodyFault(method, side, suffix, value) {
  const matches = ([name, schema]) => schema["x-method"] === method && schema["x-side"] === side && name.endsWith(suffix);
  const found = definitions.find(matches);
  return found ? faultOf(found[0], value) : `the schema has no ${suffix} for ${method}`;
}

function frameFault({ jsonrpc, ...frame }, answered) {
  if (jsonrpc !== "2.0") return "jsonrpc is not 2.0";
  switch (Object.keys(frame).sort().join()) {
    case "id,result":
      return bodyFault(answered, "agent", "Response", frame.result);
    case "error,id":
      return /^.+$/.test(frame.error.message) ? faultOf("Error", frame.error) : "the message is not one line";
    case "id,method,params":
      return bodyFault(frame.method, "client", "Request", frame.params);
    case "method,params":
      return bodyFault(frame.method, "client", "Notification", frame.params);
    default:
      return "not a request, response or notification";
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const faults = JSON.parse(line).flatMap(([frame, answered]) => {
    const fault = frameFault(frame, answered);
    return fault ? [`${fault} in ${JSON.stringify(frame).slice(0, 600)}`] : [];
  });
  console.log(JSON.stringify(faults));
}
