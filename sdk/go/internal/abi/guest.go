package abi

import "wasmop.dev/sdk/internal/wire"

// Guest is the plugin that the exports call.
var Guest wire.Guest
