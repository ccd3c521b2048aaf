// The dialog that asks before an action. It holds on to what it showed, whatever arrives while it is open.

import { h, patch } from "../dom.js";
import { titled } from "../parts/badges.js";
import { shortRevision } from "../parts/revisions.js";
import { toast } from "../parts/toast.js";
import { request } from "../session.js";
import { Draft } from "./draft.js";
import { outcome } from "./outcome.js";

/** @type {Confirmation | null} */
let open = null;

/**
 * @param {Tree} tree
 * @param {Offer} action
 * @param {Map<string, string>} given
 */
export function openConfirmation(tree, action, given) {
  const [parent] = tree.nodes;
  if (parent) open = new Confirmation(parent, new Draft(tree, action, given));
}

/**
 * Tells an open dialog how its parent is now.
 * @param {Tree} tree
 */
export function updateConfirmation(tree) {
  if (!open?.dialog.open || tree.nodes[0]?.id !== open.parent.id || tree === open.latest) return;
  open.latest = tree;
  open.draw();
}

class Confirmation {
  failure = "";
  isSending = false;

  /**
   * @param {Summary} parent
   * @param {Draft} draft
   */
  constructor(parent, draft) {
    this.parent = parent;
    this.draft = draft;
    this.latest = draft.tree;
    this.question = `${titled(draft.action.name)} ${parent.kind} ${parent.name}?`;
    this.dialog = /** @type {HTMLDialogElement} */ (h("dialog.card.confirmation", { "aria-label": this.question }));
    this.dialog.onclose = () => this.dialog.remove();
    this.draw();
    document.body.append(this.dialog);
    this.dialog.showModal();
  }

  draw() {
    const { draft } = this;
    const isRehearsing = this.followRehearsal();
    const isBusy = this.isSending || isRehearsing;
    // It must be known which revision would be applied, and what would be deleted.
    const isUnnamed = Boolean(draft.argument("revision")) && draft.value("revision") === "";
    const listsFirst = draft.needsRehearsal && (isUnnamed || draft.value("prune") !== "");
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.send(listsFirst);
    };
    const label = listsFirst ? "List the changes" : titled(draft.action.name);
    const footer = h(
      "footer",
      {},
      draft.needsRehearsal &&
        !listsFirst &&
        !isBusy &&
        h("button.button", { type: "button", "data-key": "list", onclick: () => this.send(true) }, "List the changes"),
      // Focus starts here, so that a second press of Enter confirms nothing.
      h(
        "button.button.cancel",
        { type: "button", autofocus: true, onclick: () => this.dialog.close() },
        isBusy ? "Close" : "Cancel",
      ),
      h("button.button.primary", { type: "submit", disabled: isBusy }, isBusy ? "Waiting for the plugin…" : label),
    );
    const asked = draft.action.arguments.filter(
      ({ role }) => role !== "deletions" && (role !== "objects" || !draft.action.confirm?.preview),
    );
    const form = h(
      "form",
      { onsubmit },
      h("h2", {}, this.question),
      h("p.quiet", {}, draft.action.description),
      asked.map((argument) => this.field(argument)),
      outcome(draft, () => this.draw()),
      !isBusy && this.news(),
      h("p.remark.failure", { role: "alert", "data-health": "Degraded" }, this.failure),
      footer,
    );
    patch(this.dialog, h("div", {}, form));
  }

  /** @param {Argument} argument */
  field({ name, description, type, required, role }) {
    const { values, action, tree } = this.draft;
    const value = values.get(name) ?? "";
    const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
      values.set(name, type === "boolean" && !target.checked ? "" : target.value);
      this.draw();
    };
    const label = h(
      "span",
      {},
      h("strong", {}, role === "history" ? "Entry" : titled(name)),
      role !== "history" && h("small", {}, description),
    );
    if (type === "boolean") {
      const box = h("input", { type: "checkbox", name, value: "true", checked: value !== "", onchange: oninput });
      return h("label.check", { "data-key": name }, box, label);
    }
    const entries =
      role === "history"
        ? tree.history?.map(entryChoice)
        : action.lists.find((list) => list.argument === name)?.entries;
    const input = entries
      ? h(
          "select",
          { name, required, onchange: oninput },
          role !== "history" && h("option", { value: "" }, required ? "Choose one" : "Default"),
          entries.map((each) =>
            h(
              "option",
              { value: each.value, selected: each.value === value },
              each.label ? `${each.value}: ${each.label}` : each.value,
            ),
          ),
        )
      : h("input", {
          type: type === "integer" ? "number" : "text",
          name,
          value,
          required,
          autocomplete: "off",
          oninput,
        });
    return h("label.field", { "data-key": name }, label, input);
  }

  /** What has changed since the dialog was opened. */
  news() {
    const { draft, latest } = this;
    const now = latest.actions.find((action) => action.name === draft.action.name);
    if (!now?.applies)
      return h("p.remark.news", { "data-health": "Missing" }, `${titled(draft.action.name)} does not apply now.`);
    const revisions = now.shown?.revisions ?? [];
    let text = "";
    if (now.shown?.digest !== draft.action.shown?.digest)
      text = `The ${this.parent.kind} has changed since you opened this.`;
    else if (!draft.action.confirm?.preview || draft.value("revision") !== draft.shownRevision) return null;
    else if (revisions.join(", ") !== draft.shownRevision) text = arrival(revisions, draft.shownRevision !== "");
    else if (latest.preview.digest !== draft.tree.preview.digest) text = "The list of changes is no longer the latest.";
    else return null;
    const onclick = () => {
      [this.draft, this.failure] = [new Draft(latest, now, draft.values), ""];
      this.draw();
    };
    return h(
      "p.remark.news",
      { "data-health": "Missing", role: "status" },
      text,
      h("button.button", { type: "button", onclick }, "Show the latest"),
    );
  }

  /** Whether the dialog's own dry run is yet to end. */
  followRehearsal() {
    const { rehearsal } = this.draft;
    const { operation } = this.latest;
    if (!rehearsal.request) return false;
    const isOwn = operation?.request === rehearsal.request;
    if (isOwn ? operation.phase === "Running" : identity(operation) === rehearsal.earlier) return true;
    rehearsal.request = "";
    if (!isOwn) this.failure = "Another operation has taken the place of the dry run. List the changes again.";
    else if (operation.phase === "Failed") this.failure = `The dry run failed: ${operation.message}`;
    else rehearsal.result = operation;
    return false;
  }

  /** @param {boolean} isRehearsal */
  async send(isRehearsal) {
    const { parent, draft, dialog } = this;
    const { name, shown, operation } = draft.action;
    const body = JSON.stringify({
      parent: parent.id,
      name,
      arguments: draft.arguments(isRehearsal),
      seen: shown?.digest,
    });
    const [inputs, earlier] = [draft.inputs, identity(this.latest.operation)];
    [this.failure, this.isSending] = ["", true];
    this.draw();
    try {
      const response = await request("/api/action", { method: "POST", body });
      if (isRehearsal) {
        draft.rehearsal = { request: response.headers.get("wasmop-request") ?? "", earlier, inputs, result: null };
      } else {
        dialog.close();
        // Accepted is not yet done.
        toast(operation ? "Progressing" : "Healthy", `${parent.kind} ${parent.name} accepted ${name}`);
      }
    } catch (error) {
      this.failure = /** @type {Error} */ (error).message;
      if (!dialog.open) toast("Degraded", this.failure);
    }
    this.isSending = false;
    this.draw();
    /** @type {HTMLElement | null} */ (dialog.querySelector(".cancel"))?.focus();
  }
}

/**
 * @param {string[]} revisions
 * @param {boolean} isPinned
 */
function arrival(revisions, isPinned) {
  if (!revisions.length) return "The latest revision is no longer known.";
  return `${revisions.map(shortRevision).join(", ")} has arrived since.${isPinned ? " It will not be applied." : ""}`;
}

/** @param {Operation | null} operation */
function identity(operation) {
  return operation ? `${operation.request} ${operation.id}` : "";
}

/**
 * @param {HistoryEntry} entry
 * @param {number} at
 */
function entryChoice({ id, revisions, user }, at) {
  return {
    value: id,
    label: `${revisions.map(shortRevision).join(", ")}${user && ` by ${user}`}${at === 0 ? " (current)" : ""}`,
  };
}
