/** One declaration gives a value's type, its check and its part of the CRD. */

import { Failure } from "./failure.ts";
import { isObject } from "./json.ts";
import type { Json } from "./response.ts";

const ANYTHING = "x-kubernetes-preserve-unknown-fields";
const INT64 = 2n ** 63n;

/** `exact` refuses unknown fields. */
type Reader<T> = (value: unknown, path: string, exact: boolean) => T;
type Fields = Record<string, Schema<unknown>>;
type Bounds<T> = { minimum?: T; maximum?: T };

/** The type of the values of a schema. */
export type Infer<S> = S extends Schema<infer T> ? T : never;

type Flat<T> = { [Key in keyof T]: T[Key] };
type Shape<F extends Fields> = Flat<
  { [Key in keyof F as undefined extends Infer<F[Key]> ? never : Key]: Infer<F[Key]> } & {
    [Key in keyof F as undefined extends Infer<F[Key]> ? Key : never]?: Infer<F[Key]>;
  }
>;

/** The values that a field may have. Make one with `schema`. */
export class Schema<T> {
  /** @internal */
  readonly openApi: Json;
  /** @internal */
  readonly read: Reader<T>;
  /** @internal */
  readonly required: boolean;

  /** @internal */
  constructor(openApi: Json, read: Reader<T>, required = true) {
    this.openApi = openApi;
    this.read = read;
    this.required = required;
  }

  /** The field may be absent. */
  optional(): Schema<T | undefined> {
    const read: Reader<T | undefined> = (value, ...place) => (value == null ? undefined : this.read(value, ...place));
    return new Schema(this.openApi, read, false);
  }

  /** The field has this value unless it is given. */
  default(fallback: Exclude<T, undefined>): Schema<Exclude<T, undefined>> {
    const read: Reader<T> = (value, ...place) => this.read(value ?? fallback, ...place);
    return new Schema({ ...this.openApi, default: fallback }, read as Reader<Exclude<T, undefined>>, false);
  }

  /** What `kubectl explain` says of it. */
  describe(description: string): Schema<T> {
    return this.keywords({ description });
  }

  /** Further keywords for the API server, such as `pattern` or `x-kubernetes-validations`. */
  keywords(keywords: Json): Schema<T> {
    return new Schema({ ...this.openApi, ...keywords }, this.read, this.required);
  }
}

function wrong(path: string, problem: string): Failure {
  return new Failure(`${path}: ${problem}`, { permanent: true });
}

// The value is left out of the message, because it may be a secret.
function expect(holds: boolean, path: string, wanted: string): asserts holds {
  if (!holds) throw wrong(path, `expected ${wanted}`);
}

function checked<T>(openApi: Json, wanted: string, fits: (value: unknown) => boolean): Schema<T> {
  return new Schema(openApi, (value, path) => {
    expect(fits(value), path, wanted);
    return value as T;
  });
}

function bounded<T extends number | bigint>(
  base: Schema<unknown>,
  convert: (value: number) => T,
  bounds: Bounds<T>,
): Schema<T> {
  const { minimum, maximum } = bounds;
  return new Schema({ ...base.openApi, ...bounds }, (value, path, exact) => {
    const result = convert(base.read(value, path, exact) as number);
    expect(minimum === undefined || result >= minimum, path, `at least ${minimum}`);
    expect(maximum === undefined || result <= maximum, path, `at most ${maximum}`);
    return result;
  });
}

function object<F extends Fields>(fields: F): Schema<Shape<F>> {
  const entries = Object.entries(fields);
  const properties = Object.fromEntries(entries.map(([key, field]) => [key, field.openApi]));
  const required = entries.filter(([, field]) => field.required).map(([key]) => key);
  return new Schema({ type: "object", properties, ...(required.length > 0 && { required }) }, (value, path, exact) => {
    expect(isObject(value), path, "an object");
    const unknown = exact ? Object.keys(value).find((key) => !Object.hasOwn(fields, key)) : undefined;
    if (unknown !== undefined)
      throw wrong(`${path}.${unknown}`, `unknown field; use ${Object.keys(fields).join(", ")}`);
    const members = entries.map(([key, field]) => {
      const given = Object.hasOwn(value, key) ? value[key] : undefined;
      if (given == null && field.required) throw wrong(`${path}.${key}`, "is required");
      return [key, field.read(given, `${path}.${key}`, exact)];
    });
    return Object.fromEntries(members.filter(([, member]) => member !== undefined));
  });
}

/** The kinds of schema. */
export const schema = {
  string: (): Schema<string> => checked({ type: "string" }, "a string", (value) => typeof value === "string"),

  boolean: (): Schema<boolean> => checked({ type: "boolean" }, "true or false", (value) => typeof value === "boolean"),

  /** A whole number of at most 53 bits. */
  integer: (bounds: Bounds<number> = {}): Schema<number> =>
    bounded(
      checked({ type: "integer", format: "int64" }, "an integer of at most 53 bits", Number.isSafeInteger),
      Number,
      bounds,
    ),

  /** A whole number of 64 bits, as a bigint. */
  int64: (bounds: Bounds<bigint> = {}): Schema<bigint> => {
    const fits = (value: unknown) =>
      typeof value === "bigint" ? -INT64 <= value && value < INT64 : Number.isSafeInteger(value);
    return bounded(checked({ type: "integer", format: "int64" }, "a 64-bit integer", fits), BigInt, bounds);
  },

  number: (bounds: Bounds<number> = {}): Schema<number> => {
    const fits = (value: unknown) => typeof value === "number" || typeof value === "bigint";
    return bounded(checked({ type: "number" }, "a number", fits), Number, bounds);
  },

  /** As for a port or a quantity. */
  intOrString: (): Schema<number | string> => {
    const fits = (value: unknown) => typeof value === "string" || Number.isSafeInteger(value);
    return checked({ "x-kubernetes-int-or-string": true }, "an integer or a string", fits);
  },

  /** One of these strings. */
  enum: <const Choice extends string>(...choices: Choice[]): Schema<Choice> =>
    checked({ type: "string", enum: choices }, `one of ${choices.join(", ")}`, (value) =>
      choices.includes(value as Choice),
    ),

  array: <T>(item: Schema<T>): Schema<T[]> =>
    new Schema({ type: "array", items: item.openApi }, (value, path, exact) => {
      expect(Array.isArray(value), path, "a list");
      return value.map((each, index) => item.read(each, `${path}[${index}]`, exact));
    }),

  /** An object with any keys, such as labels. */
  record: <T>(item: Schema<T>): Schema<Record<string, T>> =>
    new Schema({ type: "object", additionalProperties: item.openApi }, (value, path, exact) => {
      expect(isObject(value), path, "an object");
      return Object.fromEntries(
        Object.entries(value).map(([key, each]) => [key, item.read(each, `${path}.${key}`, exact)]),
      );
    }),

  /** An object with these fields. */
  object,

  /** An object with anything in it. */
  json: (): Schema<Json> => checked({ type: "object", [ANYTHING]: true }, "an object", isObject),
};
