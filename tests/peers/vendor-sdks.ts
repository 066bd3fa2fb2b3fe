// Has vendors' own SDKs from npm read the stand-ins: a healthy reply, and their own error for a dead key.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import Jira from "@atlassian/jira";
import { auth, drive } from "@googleapis/drive";
import { AuthenticationLinearError, LinearClient } from "@linear/sdk";
import { Client as Graph, GraphError, HTTPMessageHandler } from "@microsoft/microsoft-graph-client";
import { APIResponseError, Client as Notion } from "@notionhq/client";
import { RequestError } from "@octokit/request-error";
import { Octokit } from "@octokit/rest";
import { listYourOrganizations } from "@sentry/api";
import { Dropbox, DropboxResponseError } from "dropbox";
import { Configuration, ProjectsApi } from "launchdarkly-api-typescript";

interface Check {
  read(url: string, key: string): Promise<unknown>;
  expected: string;
  /** The class of the SDK's error for a dead key, or what that error holds. */
  refusal: object;
}

const quiet = (): void => {};

const checks: Record<string, Check> = {
  dropbox: {
    async read(url, accessToken) {
      const toStandIn: typeof fetch = (to, init) => fetch(url + new URL(String(to)).pathname, init);
      const listed = await new Dropbox({ accessToken, fetch: toStandIn }).filesListFolder({ path: "" });
      return listed.result.entries[0].name;
    },
    expected: "a.txt",
    refusal: DropboxResponseError,
  },
  github: {
    async read(baseUrl, key) {
      const headers = {
        accept: "application/vnd.github+json",
        authorization: `Bearer ${key}`,
        "x-github-api-version": "2022-11-28",
      };
      const log = { debug: quiet, info: quiet, warn: quiet, error: quiet };
      return (await new Octokit({ baseUrl, log }).users.getAuthenticated({ headers })).data.login;
    },
    expected: "acme-bot",
    refusal: (error: unknown) => error instanceof RequestError && error.status === 401,
  },
  google_workspace: {
    async read(rootUrl, access_token) {
      const client = new auth.OAuth2();
      client.setCredentials({ access_token });
      return (await drive({ version: "v3", auth: client, rootUrl }).files.list()).data.files?.[0].id;
    },
    expected: "1",
    refusal: { status: 401 },
  },
  jira: {
    async read(url, password) {
      const client = new Jira({ baseUrl: `${url}/rest` });
      client.authenticate({ type: "basic", username: "monitor@example.com", password });
      return (await client.myself.getCurrentUser({})).data.displayName;
    },
    expected: "Monitor",
    refusal: { name: "HTTPError", code: 401 },
  },
launchdarkly: {
    async read(basePath, apiKey) {
      const baseOptions = { headers: { "LD-API-Version": "20240415" } };
      const projects = new ProjectsApi(new Configuration({ basePath, apiKey, baseOptions }));
      return (await projects.getProjects()).data.items[0].key;
    },
    expected: "web",
    refusal: { status: 401 },
  },
  linear: {
    async read(url, accessToken) {
      const { client } = new LinearClient({ apiUrl: `${url}/graphql`, accessToken });
      type Viewer = { viewer: { name: string } };
      return (await client.rawRequest<Viewer, never>("{ viewer { name } }")).data?.viewer.name;
    },
    expected: "Monitor",
    refusal: AuthenticationLinearError,
  },
  microsoft_graph: {
    async read(baseUrl, key) {
      // Its own handler of keys sends them only to Microsoft's hosts.
      const client = Graph.initWithMiddleware({ baseUrl, middleware: new HTTPMessageHandler() });
      const toStandIn = client.api("/me").header("Authorization", `Bearer ${key}`);
      return (await toStandIn.get()).userPrincipalName;
    },
    expected: "monitor@example.com",
    refusal: (error: unknown) => error instanceof GraphError && error.code === "InvalidAuthenticationToken",
  },
  notion: {
    async read(baseUrl, key) {
      return (await new Notion({ baseUrl, auth: key, logger: quiet }).users.me({})).id;
    },
    expected: "b1",
    refusal: (error: unknown) => error instanceof APIResponseError && error.code === "unauthorized",
  },
  sentry: {
    async read(baseUrl, key) {
      return (await listYourOrganizations({ baseUrl, auth: key, throwOnError: true })).data[0].slug;
    },
    expected: "acme",
    refusal: { detail: "No." },
  },
};

const server = spawn(process.argv[2], { stdio: ["pipe", "pipe", "inherit"] });
try {
  const [line] = await once(createInterface(server.stdout), "line");
  const started: { key: string; urls: Record<string, string> } = JSON.parse(line);
  for (const [kind, { read, expected, refusal }] of Object.entries(checks)) {
    assert.equal(await read(started.urls[kind], started.key), expected);
    await assert.rejects(read(started.urls[kind], "a-dead-key"), refusal);
    console.log(`ok: the SDK for ${kind} reads its stand-in`);
  }
} finally {
  server.stdin.end();
}
