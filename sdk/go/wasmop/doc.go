// Package wasmop writes a wasmop plugin: a typed spec, a typed status and one function.
//
// Fill in a [Plugin] and [Export] it from init. Every call runs in a fresh instance, so keep state
// in the parent's status or in its children. Structs may gain fields, so name them in literals.
//
// # The CRD
//
// The schema follows the spec and status types as encoding/json sees them. A field is required
// unless it is a pointer, has omitempty or omitzero, or has a default. These tags add to it:
//
//	description, format, pattern    text
//	minimum, maximum                a number
//	minLength, maxLength            a number
//	minItems, maxItems              a number
//	default                         a string as it stands, anything else as JSON
//	enum                            such values, between commas
//	rule                            a CEL expression, such as self == oldSelf
//
// The API server enforces the tags. The SDK checks only that the spec fits the Go type.
//
// # Errors
//
// An error or a panic fails the call, which the host retries with backoff. A [Failure] can be
// permanent, and can carry a reason, a status and Events.
package wasmop
