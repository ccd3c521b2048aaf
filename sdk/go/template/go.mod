module example.com/my-plugin

go 1.26

require wasmop.dev/sdk v0.0.0

// `wasmop new` and `wasmop build` write the SDK there.
replace wasmop.dev/sdk => ./.wasmop/sdk
