// The server's answers. Amounts are lists, in the order of the summary's `types`, and times are
// milliseconds since 1970.

/** @typedef {{name: string, unit: string}} ResourceType */
/** @typedef {{total: number[], average: number[]}} Utilization */
/** @typedef {{kind: string, handled: number, backlog: number, meanSeconds: number}} Events */
/** @typedef {{name: string, busySeconds: number, collisions: number, events: Events[]}} Lane */
/**
 * @typedef {{
 *   user: string, now: number, activeSince: number,
 *   types: ResourceType[], partitions: string[],
 *   total: number[], allocated: number[], utilization?: Utilization,
 *   containers: number, pendingContainers: number, granted: number, ended: number,
 *   nodes: Record<string, number>, apps: Record<string, number>,
 *   waits: {cause: string, count: number, seconds: number, remedy: string}[],
 *   lanes: Lane[],
 * }} Summary
 */
/**
 * @typedef {{
 *   path: string, isLeaf: boolean, state: string, apps: number, utilization?: Utilization,
 *   allocated: number[], guarantee: number[], maximum: number[], pending: number[],
 * }} Queue
 */
/** @typedef {{partition: string, total: number[], queues: Queue[]}} QueueTree */
/**
 * @typedef {{
 *   cause: string, reason: string, remedy: string, seconds: number,
 *   ask?: {count: number, size: number[]},
 * }} Wait
 */
/**
 * @typedef {{
 *   id: string, name: string, type: string, user: string, queue: string,
 *   state: string, finalStatus?: string, progress: number, submitted: number, ended?: number,
 *   containers?: number, memory?: number, wait?: Wait,
 * }} AppRow
 */
/** @typedef {{count: number, page: number, pageSize: number, rows: AppRow[]}} AppList */
/**
 * @typedef {{
 *   diagnostics?: string,
 *   attempts: {id: string, state: string, started: number, diagnostics: string}[],
 *   containers: {id: string, node: string, size: number[], started: number, logs: string}[],
 * }} AppDetails
 */
/** @typedef {AppRow & {tags: string[], priority: number, details?: AppDetails}} App */
/**
 * @typedef {{
 *   label: string, names: string[], percents: (number | null)[], states: Record<string, string>,
 *   amount: number, total: number,
 * }} NodeGroup
 */
/**
 * @typedef {{
 *   name: string, rack: string, label: string, state: string, healthReport?: string,
 *   attributes: Record<string, string>, containers: number, isHeld: boolean,
 *   silentSeconds: number, total: number[], allocated: number[], utilization?: Utilization,
 * }} NodeDetails
 */

/** @typedef {Record<string, string>} Query */

const PATIENCE_MS = 20_000;

/** Why there is no answer. */
export class Failure extends Error {
  /**
   * @param {"unreachable" | "standby" | "unavailable" | "refused"} kind
   * @param {string} [message] The server's own words.
   */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

/**
 * A URL on this server that keeps the reader's name.
 * @type {(path: string, query?: Query) => string}
 */
export function url(path, query = {}) {
  const user = new URLSearchParams(location.search).get("user.name") ?? "";
  const given = Object.entries({ ...query, "user.name": user }).filter(([, value]) => value);
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/** @type {(route: string, query?: Query) => Promise<any>} */
async function get(route, query) {
  /** @type {() => never} */
  const unreachable = () => {
    throw new Failure("unreachable");
  };
  const response = await fetch(url(`/cluster/data/${route}`, query), {
    cache: "no-store",
    // A standby refers to the active server, which is another origin.
    redirect: "manual",
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(unreachable);
  if (response.type === "opaqueredirect") throw new Failure("standby");
  // What is not JSON comes from a gateway that could not reach the server either.
  const body = await response.json().catch(unreachable);
  if (response.ok) return body;
  const kind = response.status < 500 ? "refused" : "unavailable";
  throw new Failure(kind, body.RemoteException?.message ?? response.statusText);
}

/** @type {() => Promise<Summary>} */
export const getSummary = () => get("summary");

/** @type {(query: Query) => Promise<QueueTree>} */
export const getQueues = (query) => get("queues", query);

/** @type {(query: Query) => Promise<AppList>} */
export const getApps = (query) => get("apps", query);

/** @type {(id: string) => Promise<App>} */
export const getApp = (id) => get(`apps/${encodeURIComponent(id)}`);

/** @type {(query: Query) => Promise<{groups: NodeGroup[]}>} */
export const getNodes = (query) => get("nodes", query);

/** @type {(name: string) => Promise<NodeDetails>} */
export const getNode = (name) => get(`nodes/${encodeURIComponent(name)}`);
