//! Scaffolding and building plugins.
