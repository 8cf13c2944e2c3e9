// A real authorization server, oidc-provider, on loopback. It prints its address, and serves until stdin ends.
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";

console.info = console.warn = () => {};
const { default: Provider } = await import(pathToFileURL(`${process.argv[2]}/oidc-provider/lib/index.js`));
const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;
const provider = new Provider(issuer, {
  clients: [{ client_id: "notes", client_secret: "notes", redirect_uris: [], response_types: [], grant_types: [] }],
  scopes: ["openid", "offline_access", "notes", "admin"],
  pkce: { required: () => true },
  // A refresh token that is used twice revokes the whole grant.
  rotateRefreshToken: true,
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    resourceIndicators: { getResourceServerInfo: (_, audience) => ({ audience, scope: "notes admin" }) },
  },
});
const issued = [];
provider.on("grant.success", ({ oidc, body }) => issued.push({ grant: oidc.params.grant_type, ...body }));
// Its pages import a font from another host.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/, "");
});
const handle = provider.callback();
server.on("request", (request, response) =>
  request.url === "/issued" ? response.end(JSON.stringify(issued)) : handle(request, response),
);
console.log(issuer);
process.stdin.on("end", () => process.exit()).resume();
