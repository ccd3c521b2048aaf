"""The scenes of `make demo`."""
