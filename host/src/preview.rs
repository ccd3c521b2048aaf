//! Calling a plugin on live parents without writing.
