//! Python and TypeScript. Each SDK has a script that fetches its pinned compiler and makes a component.

use super::program::Run;
use super::project::Project;
use super::{Error, component};

pub struct Script {
    interpreter: &'static str,
    path: &'static str,
    remedy: &'static str,
}

pub const PYTHON: Script = Script {
    interpreter: "python3",
    path: "sdk/build.py",
    remedy: "a Python plugin needs Python 3.12 or later, with pip: install it from https://www.python.org/downloads/",
};

pub const TYPESCRIPT: Script = Script {
    interpreter: "node",
    path: "sdk/build/build.mjs",
    remedy: "a TypeScript plugin needs Node.js 24 or later, with npm: install it from https://nodejs.org/",
};

impl Script {
    pub fn compile(&self, project: &Project) -> Result<Vec<u8>, Error> {
        let output = project.own("component.wasm");
        project.command(self.interpreter).arg(project.own(self.path)).arg(&output).run(self.remedy)?;
        component::wrap(&output, None)
    }
}
