mod bad_input;
mod deletion;
mod jobs;
mod lifecycle;
mod outcomes;
mod takeover;
mod waiting;
mod world;
