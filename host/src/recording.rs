//! Recordings of a reconcile.
