use super::Error;
use super::component::{self, World};
use super::program::Run;
use super::project::Project;

const REMEDY: &str = "a Go plugin needs Go 1.26 or later: install it from https://go.dev/dl/";

pub fn compile(project: &Project) -> Result<Vec<u8>, Error> {
    let module = project.own("module.wasm");
    project
        .command("go")
        .envs([("GOOS", "wasip1"), ("GOARCH", "wasm")])
        .args(["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -checklinkname=0", "-o"])
        .arg(&module)
        .run(REMEDY)?;
    component::wrap(&module, Some(World { folder: &project.own("sdk/wit"), name: "go-plugin" }))
}
