/** Label selectors, as the API server takes them. */

import { HostError } from "../failure.ts";

type Requirement = (labels: Record<string, string>) => boolean;

const NAME = String.raw`[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?`;
const DNS_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?";
const KEY = String.raw`(?<key>(?:${DNS_LABEL}(?:\.${DNS_LABEL})*/)?${NAME})`;
const VALUE = String.raw`\s*(?:${NAME}\s*)?`;
const FORMS = [
  String.raw`(?<operator>!?)\s*${KEY}`,
  String.raw`${KEY}\s*(?<operator>==?|!=)(?<values>${VALUE})`,
  String.raw`${KEY}\s*(?<operator>[<>])\s*(?<values>\d+)`,
  String.raw`${KEY}\s+(?<operator>in|notin)\s*\((?<values>${VALUE}(?:,${VALUE})*)\)`,
].map((form) => new RegExp(`^${form}$`));

export function parseSelector(selector: string): Requirement[] {
  return selector.trim() ? selector.split(/,(?![^(]*\))/).map((term) => requirement(term.trim())) : [];
}

function requirement(term: string): Requirement {
  const { key, operator, values = "" } = FORMS.map((form) => form.exec(term)).find(Boolean)?.groups ?? {};
  if (!key) {
    const forms = "a=b, a!=b, `a in (b,c)`, `a notin (b,c)`, a or !a";
    throw new HostError("invalid", `\`${term}\` is no label selector; write ${forms}`);
  }
  return (labels) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    const listed = values.split(",").some((each) => each.trim() === value);
    const number = /^\d+$/.test(value ?? "") ? Number(value) : Number.NaN;
    switch (operator) {
      case "":
        return value !== undefined;
      case "!":
        return value === undefined;
      case "<":
        return number < Number(values);
      case ">":
        return number > Number(values);
      case "!=":
      case "notin":
        return !listed;
      default:
        return listed;
    }
  };
}
