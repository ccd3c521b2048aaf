//! Golden cases: a plugin run against files.
