// A request that is being confirmed: what the user has seen and chosen, and the arguments that follow from that.

export class Draft {
  /** The objects that the user has left out. */
  skipped = new Set();
  /** The last dry run that the dialog asked for, and the operation that was shown then. */
  rehearsal = { request: "", earlier: "", inputs: "", result: /** @type {Operation | null} */ (null) };

  /**
   * @param {Tree} tree As it was shown. Nothing newer is applied.
   * @param {Offer} action
   * @param {Map<string, string>} given
   */
  constructor(tree, action, given) {
    this.tree = tree;
    this.action = action;
    this.values = new Map(given);
    this.fill("revision", this.shownRevision);
    if (!this.value("history")) this.fill("history", tree.history?.[1]?.id ?? "");
  }

  /** @param {Role} role */
  argument(role) {
    return this.action.arguments.find((each) => each.role === role);
  }

  /** @param {Role} role */
  value(role) {
    return this.values.get(this.argument(role)?.name ?? "") ?? "";
  }

  /**
   * @param {Role} role
   * @param {string} value
   */
  fill(role, value) {
    const argument = this.argument(role);
    if (argument) this.values.set(argument.name, value);
  }

  get shownRevision() {
    return this.action.shown?.revisions.join(", ") ?? "";
  }

  /** Whether the parent's preview is of what is being asked for. */
  get isPreviewed() {
    const { revision } = this.tree.preview;
    const isShown =
      !this.argument("revision") || (this.shownRevision !== "" && this.value("revision") === this.shownRevision);
    const isOfIt = !revision || !this.shownRevision || revision === this.shownRevision;
    return Boolean(this.action.confirm?.preview) && isShown && isOfIt;
  }

  /** Whether only a dry run can tell what it would do. */
  get needsRehearsal() {
    return !this.isPreviewed && Boolean(this.argument("dryRun")) && !this.value("dryRun") && !this.rehearsed;
  }

  /** The dry run of the present choices, if there has been one. */
  get rehearsed() {
    return this.rehearsal.inputs === this.inputs ? this.rehearsal.result : null;
  }

  get inputs() {
    return JSON.stringify([...this.values].filter(([, value]) => value).sort());
  }

  get prunes() {
    return !this.argument("prune") || this.value("prune") !== "";
  }

  /** @param {Change} change */
  isChoosable({ kind, namespace, name }) {
    const objects = this.argument("objects") ? (this.action.shown?.objects ?? []) : [];
    return objects.some((each) => each[0] === kind && each[1] === namespace && each[2] === name);
  }

  /** @param {Change} change */
  includes(change) {
    if (change.change === "prune" && !this.prunes) return false;
    return this.skipped.size === 0 || (this.isChoosable(change) && !this.skipped.has(nameOf(change)));
  }

  /** @param {boolean} isRehearsal */
  arguments(isRehearsal) {
    const switches = this.action.arguments
      .filter((each) => each.type === "boolean")
      .map((each) => [each.name, "false"]);
    const all = Object.fromEntries([...switches, ...[...this.values].filter(([, value]) => value !== "")]);
    const set = (/** @type {Role} */ role, /** @type {string} */ value) => {
      const argument = this.argument(role);
      if (argument) all[argument.name] = value;
    };
    if (isRehearsal) set("dryRun", "true");
    if (this.isPreviewed) {
      const chosen = this.tree.preview.changes.filter((change) => this.includes(change));
      if (this.skipped.size > 0) set("objects", chosen.map(nameOf).join(","));
      const deleted = chosen.filter((change) => change.change === "prune");
      set("deletions", deleted.map(nameOf).join(","));
    } else if (this.rehearsed && !isRehearsal) {
      const { steps, revisions } = this.rehearsed;
      // A branch may have moved since.
      if (revisions.length) set("revision", revisions.join(", "));
      set("deletions", this.prunes ? steps.map((step) => `${step.kind}/${step.namespace}/${step.name}`).join(",") : "");
    }
    return all;
  }
}

/** @param {Change} change */
export function nameOf({ apiVersion, kind, namespace, name }) {
  const group = apiVersion.includes("/") ? apiVersion.split("/")[0] : "";
  return `${kind}.${group}/${namespace}/${name}`;
}
