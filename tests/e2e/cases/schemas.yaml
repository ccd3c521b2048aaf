# Each entry is a field of one CRD's spec, with values that the API server takes and refuses.
# `unchecked` values are refused by a rule that wasmop cannot evaluate, and must warn of.
integer: {schema: {type: integer}, good: [0, -3, 2.0, 9223372036854775807, null], bad: [1.5, "1", true, [], {}, 9223372036854775808]}
int32: {schema: {type: integer, format: int32}, good: [2147483648], bad: []}
number: {schema: {type: number}, good: [1, 1.5, -0.25], bad: ["1.5", false]}
string: {schema: {type: string}, good: ["", "é"], bad: [1, true, [a], {}]}
boolean: {schema: {type: boolean}, good: [false], bad: ["true", 0]}
nullable: {schema: {type: string, nullable: true, minLength: 1}, good: [null, a], bad: [""]}
nullableEnum: {schema: {type: string, nullable: true, enum: [a]}, good: [a], bad: [null, b]}
enum: {schema: {type: string, enum: [a, b]}, good: [a, null], bad: [c, A]}
numberEnum: {schema: {type: number, enum: [1, 2.5]}, good: [1, 2.5], bad: [2]}
intOrString: {schema: {x-kubernetes-int-or-string: true, pattern: "%$"}, good: [1, 5%], bad: [1.5, true, {}, "5"]}
anything: {schema: {x-kubernetes-preserve-unknown-fields: true}, good: [1, [null], {a: {b: null}}, null], bad: []}
inclusive: {schema: {type: integer, minimum: 1, maximum: 3}, good: [1, 3], bad: [0, 4]}
exclusive:
  schema: {type: number, minimum: 0, maximum: 1.5, exclusiveMinimum: true, exclusiveMaximum: true}
  good: [0.5, 1.25]
  bad: [0, 1.5, 2, -0.5]
fractionalBound: {schema: {type: number, minimum: 0.5}, good: [0.5, 1], bad: [0.25, -1]}
multiple: {schema: {type: integer, multipleOf: 5}, good: [0, -10], bad: [7]}
fraction: {schema: {type: number, multipleOf: 0.1}, good: [0.3, 1.1], bad: [0.35]}
length: {schema: {type: string, minLength: 2, maxLength: 3}, good: [ab, ééé], bad: [é, abcd]}
unanchored: {schema: {type: string, pattern: "b+"}, good: [abc], bad: [ac]}
classes: {schema: {type: string, pattern: '^[\w-]+\s\d\b\<$'}, good: ["a-b 1<"], bad: ["é 1<", "a ٣<", "a\u00a01<", "a 1<\n"]}
items: {schema: {type: array, minItems: 1, maxItems: 2, items: {type: string}}, good: [[a, a]], bad: [[], [a, b, c], [1], [null], a]}
set: {schema: {type: array, x-kubernetes-list-type: set, items: {type: integer}}, good: [[1, 2]], bad: [[1, 2, 1]]}
keyed:
  schema:
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [port, protocol]
    items:
      type: object
      required: [port]
      properties: {port: {type: integer}, protocol: {type: string, default: TCP}, name: {type: string}}
  good: [[{port: 1}, {port: 1, protocol: UDP, other: 1}]]
  bad: [[{port: 1}, {port: 1, protocol: TCP, name: a}], [{name: a}]]
map:
  schema: {type: object, x-kubernetes-map-type: atomic, minProperties: 1, maxProperties: 2, additionalProperties: {type: integer}}
  good: [{a: 1, b: null, c: 2}]
  bad: [{}, {a: null}, {a: 1, b: 2, c: 3}, {a: x}, []]
open: {schema: {type: object, additionalProperties: true}, good: [{a: 1, b: {c: 2}, d: [{e: 3}]}], bad: []}
closed: {schema: {type: object, additionalProperties: false}, good: [{}], bad: [{a: 1}]}
required:
  schema: {type: object, required: [a, b], properties: {a: {type: string}, b: {type: string, default: x}}}
  good: [{a: ""}]
  bad: [{}, {a: null}]
defaults:
  schema:
    type: object
    properties:
      plain: {type: integer, default: 1}
      nullable: {type: integer, default: 2, nullable: true}
      outer: {type: object, default: {}, properties: {inner: {type: string, default: x}}}
      absent: {type: object, properties: {inner: {type: string, default: x}}}
      list: {type: array, items: {type: integer, default: 3}}
      map: {type: object, additionalProperties: {type: integer, default: 4}}
  good: [{}, {plain: null, nullable: null, outer: null, absent: null}, {plain: 0, absent: {}, list: [null, 1], map: {a: null}}]
  bad: []
pruned:
  schema:
    type: object
    x-kubernetes-preserve-unknown-fields: true
    properties:
      strict: {type: object, properties: {a: {type: integer}}}
      list: {type: array, x-kubernetes-preserve-unknown-fields: true, items: {type: object}}
  good: [{kept: {a: null}, strict: {a: 1, b: 2}, list: [{a: 1}]}]
  bad: [{strict: {a: x}}]
embedded:
  schema: {type: object, x-kubernetes-embedded-resource: true, properties: {data: {type: string}}}
  good: [{apiVersion: v1, kind: A}, {apiVersion: v1, kind: A, metadata: {name: a, other: 1, labels: {}}, data: x, more: 1}]
  bad: [{kind: A}, {apiVersion: v1}, {apiVersion: v1, kind: A, metadata: {labels: {a: "b c"}}}]
allOf: {schema: {type: integer, allOf: [{minimum: 1}, {maximum: 2}]}, good: [1], bad: [0, 3]}
anyOf: {schema: {type: string, anyOf: [{format: ipv4}, {format: ipv6}]}, good: [10.0.0.1, "::1"], bad: [host]}
oneOf:
  schema: {type: object, properties: {a: {type: integer}, b: {type: integer}}, oneOf: [{required: [a]}, {required: [b]}]}
  good: [{a: 1}, {a: null, b: 1}]
  bad: [{}, {a: 1, b: 1}]
not: {schema: {type: string, not: {enum: [root]}}, good: [user], bad: [root]}

bsonobjectid: {schema: {type: string, format: bsonobjectid}, good: [507f1f77bcf86cd799439011], bad: [507f]}
byte: {schema: {type: string, format: byte}, good: [aGk=, aGlp], bad: ["", aGk, a-k=]}
cidr: {schema: {type: string, format: cidr}, good: [10.0.0.1/8, 010.0.0.0/8, "::/128"], bad: [10.0.0.0, 10.0.0.0/33]}
creditcard: {schema: {type: string, format: creditcard}, good: [4111 1111 1111 1111, 5555-5555-5555-4444], bad: [4111 1111 1111 1112]}
date: {schema: {type: string, format: date}, good: ["2024-02-29"], bad: ["2026-02-29", "20260101", "2026-1-1"]}
dateTime:
  schema: {type: string, format: date-time}
  good: ["2026-01-31T12:00:00Z", "2026-01-31t23:59:59.5+02:00"]
  bad: ["2026-01-31", "2026-01-31 12:00:00Z", "2026-01-31T12:00:00", "2026-01-31T24:00:00Z"]
duration: {schema: {type: string, format: duration}, good: [1h30m, "0", -1.5s, 3 days, 2w, P1D], bad: ["5", "", 1 year, 3 months]}
email: {schema: {type: string, format: email}, good: [ada@example.com, a+b@c, Ada <ada@example.com>], bad: [ada, a@, a b@c, a..b@c]}
hexcolor: {schema: {type: string, format: hexcolor}, good: ["#0f0", 00ff00], bad: ["#0f00"]}
hostname: {schema: {type: string, format: hostname}, good: [localhost, my-host.example.com, bücher.de, a-b], bad: [-a.com, a_b.com, my-host, 10.0.0.1, ""]}
ipv4: {schema: {type: string, format: ipv4}, good: [10.0.0.1, 010.0.0.1, "::ffff:10.0.0.1"], bad: [10.0.0.256, 10.0.1, "::1"]}
ipv6: {schema: {type: string, format: ipv6}, good: ["2001:db8::1"], bad: [10.0.0.1, "1::2::3"]}
isbn: {schema: {type: string, format: isbn}, good: [0-306-40615-2, 978-0-306-40615-7, 080442957X], bad: [0-306-40615-3, 978-0-306-40615-8]}
isbn10: {schema: {type: string, format: isbn10}, good: [0-306-40615-2], bad: [978-0-306-40615-7]}
isbn13: {schema: {type: string, format: isbn13}, good: [978-0-306-40615-7], bad: [0-306-40615-2]}
mac: {schema: {type: string, format: mac}, good: ["00:00:5e:00:53:01", 00-00-5E-00-53-01, 0000.5e00.5301], bad: ["00:00:5e:00:53", "00:00-5e:00:53:01"]}
rgbcolor: {schema: {type: string, format: rgbcolor}, good: ["rgb(0, 255,19)"], bad: ["rgb(0,256,0)"]}
ssn: {schema: {type: string, format: ssn}, good: [123-45-6789], bad: ["123456789"]}
uri:
  schema: {type: string, format: uri}
  good: ["https://u@example.com:8/a b?c=%", /path, "mailto:a@b", "file:///a", "http://[::1]/"]
  bad: ["", example.com, a/b, "http://a b/", "http://a:b/", /%zz, "git@example.com:a"]
uuid: {schema: {type: string, format: uuid}, good: [123E4567-e89b-12d3-a456-426614174000, 123e4567e89b12d3a456426614174000], bad: [123e4567-e89b]}
uuid3: {schema: {type: string, format: uuid3}, good: [123e4567-e89b-32d3-0456-426614174000], bad: [123e4567-e89b-42d3-a456-426614174000]}
uuid4: {schema: {type: string, format: uuid4}, good: [123e4567-e89b-42d3-a456-426614174000], bad: [123e4567-e89b-42d3-0456-426614174000]}
uuid5: {schema: {type: string, format: uuid5}, good: [123e4567-e89b-52d3-a456-426614174000], bad: [123e4567-e89b-42d3-a456-426614174000]}
unknownFormat: {schema: {type: string, format: colour}, good: [anything], bad: []}

rule:
  schema:
    type: object
    properties: {min: {type: integer, default: 1}, max: {type: integer}}
    x-kubernetes-validations: [{rule: self.min <= self.max, message: min is above max, fieldPath: .min}]
  good: [{max: 1}]
  bad: [{max: 0}, {min: 1}]
ruleOnItems:
  schema: {type: array, maxItems: 5, items: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: "self.startsWith('a')"}]}}
  good: [[ab]]
  bad: [[ab, b]]
ruleOnNull:
  schema:
    type: object
    properties: {a: {type: integer, nullable: true, x-kubernetes-validations: [{rule: self > 0}]}}
    x-kubernetes-validations: [{rule: "!has(self.a) || self.a < 5"}]
  good: [{a: null}, {a: 1}]
  bad: [{a: 0}, {a: 5}]
ruleOnNames:
  schema:
    type: object
    properties: {a_b: {type: integer}, c-d: {type: integer}, namespace: {type: integer}}
    x-kubernetes-validations: [{rule: self.a_b + self.c__dash__d == self.namespace + self.__namespace__}]
  good: [{a_b: 1, c-d: 3, namespace: 2}]
  bad: [{a_b: 1, c-d: 1, namespace: 2}]
ruleOnKeys:
  schema:
    type: object
    maxProperties: 5
    additionalProperties: {type: integer}
    x-kubernetes-validations: [{rule: "'a.b/c' in self && self.all(key, self[key] > 0)"}]
  good: [{a.b/c: 1}]
  bad: [{a: 1}, {a.b/c: 0}]
ruleOnNumber: {schema: {type: number, x-kubernetes-validations: [{rule: self * 0.5 < 1.0}]}, good: [1, 1.5], bad: [2]}
ruleOnDuration:
  schema: {type: string, format: duration, x-kubernetes-validations: [{rule: "self <= duration('1h')"}]}
  good: [59m]
  bad: [61m]
ruleOnTime:
  schema: {type: string, format: date-time, x-kubernetes-validations: [{rule: "self > timestamp('2020-01-01T00:00:00Z')"}]}
  good: ["2026-01-01T00:00:00Z"]
  bad: ["2019-01-01T00:00:00Z"]
ruleOnQuantity:
  schema: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: "isQuantity(self) && quantity(self).isLessThan(quantity('1Gi'))"}]}
  good: [500Mi]
  bad: [2Gi, much]
ruleOnEither:
  schema: {x-kubernetes-int-or-string: true, x-kubernetes-validations: [{rule: "type(self) == int ? self > 0 : self == 'all'"}]}
  good: [1, all]
  bad: []
  unchecked: [0, some]
transition: {schema: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}, good: [1], bad: []}
firstValue:
  schema: {type: integer, x-kubernetes-validations: [{rule: "oldSelf.hasValue() || self == 0", optionalOldSelf: true}]}
  good: [0]
  bad: []
  unchecked: [1]
replicas: {schema: {type: integer}, good: [0], bad: [-1, 2147483648]}
