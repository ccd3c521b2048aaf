package wasmop

// Action is what a user asked for with `wasmop action`. The host withdraws it once a call has
// returned.
type Action struct {
	// ID differs for each request. After a crash of the host, a call may see the same one again.
	ID string `json:"id"`
	// Name is that of a [DeclaredAction].
	Name string `json:"name"`
	// Arguments is an object of declared arguments, of their declared types.
	Arguments JSON `json:"arguments"`
	// User is the Kubernetes user who asks, or empty. Whoever may patch the parent can write any
	// name, so it grants nothing.
	User string `json:"user,omitzero"`
}

// DeclaredAction is something that a user can ask of a parent.
type DeclaredAction struct {
	Name        string             `json:"name"`
	Description string             `json:"description,omitzero"`
	Arguments   []DeclaredArgument `json:"arguments,omitzero"`
	// When is a JSON pointer or CEL expression over the parent. A viewer offers the action only
	// while it holds.
	When string `json:"when,omitzero"`
	// Operation is "starts", "resumes" or "ends", for an action that `--wait` can follow.
	Operation string `json:"operation,omitzero"`
	// Confirm is a Confirmation of wit/options.schema.json.
	Confirm Map `json:"confirm,omitzero"`
}

// DeclaredArgument is an argument of an action.
type DeclaredArgument struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	// Type is "string", the default, "integer" or "boolean".
	Type     string  `json:"type,omitzero"`
	Required bool    `json:"required,omitzero"`
	Choices  Choices `json:"choices,omitzero"`
	// Role is an ArgumentRole of wit/options.schema.json, by which a confirmation fills it in.
	Role string `json:"role,omitzero"`
}

// Choices has JSON pointers by which a viewer finds the values that an argument can take.
type Choices struct {
	// List points to a list in the parent.
	List string `json:"list"`
	// Value points to the value in an item.
	Value string `json:"value"`
	// Label points to what is shown for an item.
	Label string `json:"label,omitzero"`
}
