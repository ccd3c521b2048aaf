// What the server sends. The Rust types of the same names are in ../src.

type Health = "Healthy" | "Suspended" | "Progressing" | "Missing" | "Degraded" | "Unknown";

interface Gap {
  reason: "forbidden" | "disconnected" | "unauthenticated" | "unserved" | "unavailable";
  what: string;
  cause: string;
  since: string | null;
}

interface Served {
  name: string;
  report: string | null;
  for: { apiVersion: string; kind: string } | null;
  ready: boolean;
  reason: string;
  remarks: string[];
  plugin: string;
  digest: string;
  rollout: string | null;
  host: "running" | "gone" | "unknown";
  since: string | null;
}

interface Summary {
  id: string;
  kind: string;
  namespace: string;
  name: string;
  created: string;
  health: Health | null;
  message: string;
  sync: string | null;
  reconcilers: string[];
  stale: boolean;
}

interface OverviewNews {
  reconcilers: Served[];
  changed: Summary[];
  removed: string[];
  namespaces: string[] | null;
  gaps: Gap[];
}

interface Overview {
  reconcilers: Served[];
  /** Worst first. */
  parents: Summary[];
  namespaces: string[] | null;
  gaps: Gap[];
}

interface TreeNode extends Summary {
  depth: number;
  server: string;
  ready: string | null;
  change: Change["change"] | null;
  nodeName: string;
  containers: Container[];
  parent: string | null;
  isFolded: boolean;
}

interface Container {
  name: string;
  image: string;
  isInit: boolean;
  isDefault: boolean;
  isReady: boolean;
  isFailing: boolean;
  hasStarted: boolean;
  state: string;
  message: string;
  restarts: number;
  lastExit: { code: number; reason: string; time: string } | null;
}

interface Argument {
  name: string;
  description: string;
  type: "string" | "integer" | "boolean";
  required: boolean;
  role?: Role;
}

type Role = "revision" | "history" | "objects" | "prune" | "deletions" | "dryRun";

interface List {
  argument: string;
  title: string;
  caption: string;
  entries: { value: string; label: string; facts: [string, string][] }[];
}

interface Offer {
  name: string;
  description: string;
  arguments: Argument[];
  lists: List[];
  operation?: "starts" | "resumes" | "ends";
  confirm?: { preview?: boolean };
  applies: boolean;
  /** An object is a kind, a namespace and a name. */
  shown: {
    digest: string;
    revisions: string[];
    deletes: [string, string, string][];
    objects: [string, string, string][];
  } | null;
}

type Phase = "Running" | "Succeeded" | "Failed";

interface Step {
  kind: string;
  namespace: string;
  name: string;
  phase: Phase;
  message: string;
}

interface Operation {
  request: string;
  id: string;
  title: string;
  phase: Phase;
  message: string;
  user: string;
  revisions: string[];
  startedAt: string;
  finishedAt: string;
  dryRun: boolean;
  mended: boolean;
  steps: Step[];
  unchanged: number;
  omitted: number;
}

interface HistoryEntry {
  id: string;
  time: string;
  user: string;
  revisions: string[];
  sources: string[];
}

interface Change {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
  cluster?: string;
  change: "create" | "update" | "prune" | "keep";
  held?: string;
  note?: string;
  diff?: string;
  hidden?: string;
}

interface Preview {
  digest: string;
  revision?: string;
  changes: Change[];
  kept: Change[];
  omitted: number;
  stale?: string;
  unverified: boolean;
}

interface Tree {
  nodes: TreeNode[];
  preview: Preview;
  actions: Offer[];
  operation: Operation | null;
  /** The current entry first. */
  history: HistoryEntry[] | null;
  gaps: Gap[];
}

interface Remark {
  type: string;
  status: string;
  reason: string;
  message: string;
  time: string;
  count: number;
}

interface Detail {
  yaml: string | null;
  labels: [string, string][];
  conditions: Remark[];
  events: Remark[];
  gaps: Gap[];
}
