//! What `status`, `tree` and `ui` show.
