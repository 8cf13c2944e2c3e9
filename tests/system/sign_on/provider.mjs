// A real OpenID Connect provider, oidc-provider, on loopback. It prints its address, and serves until stdin ends.
// A login is the account's claims, as JSON. Its `spoil` changes the ID token, as a faulty provider might.
import { generateKeyPairSync, sign } from "node:crypto";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";

console.info = console.warn = () => {};
const [modules, callback, secret] = process.argv.slice(2);
const { default: Provider } = await import(pathToFileURL(`${modules}/oidc-provider/lib/index.js`));
const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const [key, otherKey] = [newKey(), newKey()];
const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;
const provider = new Provider(issuer, {
  clients: [{ client_id: "sayso", client_secret: secret, redirect_uris: [callback] }],
  jwks: { keys: [key.export({ format: "jwk" })] },
  pkce: { required: () => true },
  claims: { openid: ["sub"], email: ["email", "email_verified"], groups: ["groups"] },
  findAccount: (_, login) => ({ accountId: login, claims: () => ({ ...JSON.parse(login), sub: login }) }),
});

function spoiled(token, { signer, ...changes }) {
  const [header, claims] = token.split(".", 2).map((part) => JSON.parse(Buffer.from(part, "base64url")));
  const parts = [signer === "none" ? { ...header, alg: "none" } : header, { ...claims, ...changes }];
  const text = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  const signature = sign("sha256", Buffer.from(text), signer === "other" ? otherKey : key);
  return `${text}.${signer === "none" ? "" : signature.toString("base64url")}`;
}

provider.use(async (context, next) => {
  await next();
  // Its pages import a font from another host.
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/, "");
  const spoil = context.body?.id_token && JSON.parse(context.oidc.account.accountId).spoil;
  if (spoil) context.body.id_token = spoil === "omit" ? undefined : spoiled(context.body.id_token, spoil);
});
server.on("request", provider.callback());
console.log(issuer);
process.stdin.on("end", () => process.exit()).resume();
