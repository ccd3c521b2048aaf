// Line drawings on a grid of 24.

import { h } from "../dom.js";

const RING = "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18z";
const HEXAGON = "M12 2.8l8 4.6v9.2l-8 4.6l-8-4.6V7.4z";
const CLOCK = `${RING}M12 7.5V12l3 2`;
const LAYERS = "M12 3.5l9 4.5l-9 4.5L3 8zM3 12.2l9 4.5l9-4.5M3 16.3l9 4.5l9-4.5";

const PATHS = new Map(
  Object.entries({
    Healthy: `${RING}M8 12.3l2.8 2.8l5.2-5.6`,
    Progressing: "M12 3a9 9 0 1 0 9 9M16.5 4.2v.01M19.8 7.5v.01",
    Suspended: `${RING}M10 9v6M14 9v6`,
    Missing:
      "M9.7 3.3a9 9 0 0 0-6.4 6.4M14.3 3.3a9 9 0 0 1 6.4 6.4M20.7 14.3a9 9 0 0 1-6.4 6.4M3.3 14.3a9 9 0 0 0 6.4 6.4",
    Degraded: "M12 3.5L2.5 20h19zM12 10v4.5M12 17.2v.01",
    Unknown: `${RING}M9.6 9.6a2.5 2.5 0 1 1 3.6 2.3c-.8.4-1.2 1-1.2 1.8M12 16.8v.01`,
    None: "M8 12h8",
    same: "M5 12.5l4.5 4.5L19 7.5",
    differs: "M5 9h14M5 15h14M15.5 4.5l-7 15",
    search: "M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13zM15.5 15.5L20 20",
    close: "M6 6l12 12M18 6L6 18",
    enter: "M9 5l7 7l-7 7",
    lock: "M5.5 11h13v9h-13zM8.5 11V7.5a3.5 3.5 0 0 1 7 0V11",
    unplugged:
      "M3 3l18 18M3 9.5a14 14 0 0 1 3.5-2.3M11 6a14 14 0 0 1 10 3.5M6.5 13.2a9 9 0 0 1 4-2M15.5 12a9 9 0 0 1 2 1.2M9.7 16.5a4 4 0 0 1 4.6 0M12 20v.01",
    theme: `${RING}M12 3v18M12 8l6.5-2M12 12.5l8.7-2.6M12 17l8.5-2.5`,
    machine: "M4 4.5h16v6H4zM4 13.5h16v6H4zM7.5 7.5v.01M7.5 16.5v.01",
    parent: `${HEXAGON}M12 9a3 3 0 1 0 0 6a3 3 0 0 0 0-6z`,
    object: HEXAGON,
    Pod: `${HEXAGON}M4 7.4l8 4.6l8-4.6M12 12v9.2`,
    Deployment: LAYERS,
    StatefulSet: LAYERS,
    DaemonSet: LAYERS,
    ReplicaSet: "M8.5 8.5h12v12h-12zM15.5 5.5v-2h-12v12h2",
    Service: "M9.5 3.5h5v5h-5zM3.5 15.5h5v5h-5zM15.5 15.5h5v5h-5zM12 8.5V12M6 15.5V12h12v3.5",
    Ingress: `${RING}M3 12h18M12 3c-5 5-5 13 0 18M12 3c5 5 5 13 0 18`,
    ConfigMap: "M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6M9.5 17h6",
    Secret: "M8 11.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM11.3 12.7L20 4M16.5 7.5l3 3",
    Job: CLOCK,
    CronJob: CLOCK,
    PersistentVolumeClaim: "M5 6c0-4 14-4 14 0s-14 4-14 0v12c0 4 14 4 14 0V6M5 12c0 4 14 4 14 0",
  }),
);

/** @param {string} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: PATHS.get(name) ?? HEXAGON }));
}

/** @param {Summary} object */
export function kindIcon(object) {
  const name = object.reconcilers.length ? "parent" : object.kind;
  return h("span.kind-icon", { "data-health": object.health ?? "None" }, icon(name));
}
