//! Running a toolchain's programs. What they say goes to standard error.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use super::Error;

pub trait Run {
    /// Runs it to a successful end. `remedy` says how to install it.
    fn run(&mut self, remedy: &str) -> Result<(), Error>;

    /// The same, for its standard output.
    fn read(&mut self, remedy: &str) -> Result<String, Error>;
}

impl Run for Command {
    fn run(&mut self, remedy: &str) -> Result<(), Error> {
        finish(self.stdout(std::io::stderr()), remedy).map(drop)
    }

    fn read(&mut self, remedy: &str) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&finish(self, remedy)?.stdout).trim().to_owned())
    }
}

fn finish(command: &mut Command, remedy: &str) -> Result<Output, Error> {
    let path = Path::new(command.get_program()).to_owned();
    let program = format!("`{}`", path.file_name().unwrap_or_default().display());
    match command.stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(output),
        Ok(output) => Err(Error::Failed { program, status: output.status }),
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            Err(Error::NotInstalled { missing: program, remedy: remedy.into() })
        }
        Err(cause) => Err(Error::File { path, cause }),
    }
}
