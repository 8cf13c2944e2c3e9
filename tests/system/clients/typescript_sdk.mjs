// The TypeScript MCP SDK, as a client of `/mcp`. `test_mcp_clients.py` describes the exchange.
import { once } from "node:events";
import { createRequire } from "node:module";

const load = createRequire(`${process.env.MODULES}/`);
const isFirstMajor = process.argv[2] === "1";
const { Client, StreamableHTTPClientTransport } = isFirstMajor
  ? {
      ...load("@modelcontextprotocol/sdk/client/index.js"),
      ...load("@modelcontextprotocol/sdk/client/streamableHttp.js"),
    }
  : load("@modelcontextprotocol/client");
const [read, denied, purchase] = JSON.parse(process.env.CALLS);

const client = new Client({ name: "test", version: "1" }, isFirstMajor ? {} : { versionNegotiation: { mode: "auto" } });
const transport = new StreamableHTTPClientTransport(new URL(process.env.URL), {
  requestInit: { headers: { Authorization: `Bearer ${process.env.TOKEN}` } },
});

function outcome(call, options) {
  const result = isFirstMajor ? client.callTool(call, undefined, options) : client.callTool(call, options);
  return result.then(({ content }) => content[0].text, String);
}

await client.connect(transport);
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const outcomes = [await outcome(read), await outcome(denied), await outcome(purchase, { timeout: 2000 })];
console.log(JSON.stringify({ revision: transport.protocolVersion, tools, outcomes }));
await once(process.stdin, "data");
console.log(JSON.stringify(await outcome(purchase)));
await client.close();
process.exit(0);
