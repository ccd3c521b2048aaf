//! The manifests and rights of an installation.
