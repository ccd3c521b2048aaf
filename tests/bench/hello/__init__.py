"""The Hello job through wasmop, controller-runtime and the floor. side_by_side.py runs it."""
