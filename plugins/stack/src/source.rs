//! Where the Pulumi program comes from, and which revision of it is wanted.

pub mod flux;
pub mod git;
pub mod program;
pub mod submodules;

use crate::project::Project;
use crate::spec::Spec;
use crate::stack::Stack;
use crate::trouble::Trouble;
use flux::Artifact;
use git::Repository;
use program::Program;

pub enum Source {
    Git(Box<Repository>),
    Flux(Artifact),
    Program(Program),
    /// A folder of the image or of a volume.
    Local(String),
    /// The Pod's own init containers or volumes supply `/share/workspace`.
    Workspace,
    /// Only a Pulumi.yaml, which is enough to destroy.
    Stub(Project),
}

impl Source {
    /// Of several, the original takes the first in this order.
    pub fn of(stack: &Stack, spec: &Spec) -> Result<Self, Trouble> {
        let template = &spec.workspace_template;
        match (&spec.flux_source, &spec.program_ref, template.local_folder()) {
            (.., Some(_)) if spec.names_source() => Err(Trouble::Spec(
                "spec.workspaceTemplate.spec.local is set beside projectRepo, fluxSource or programRef; keep one"
                    .into(),
            )),
            _ if spec.names_git() => Ok(Self::Git(Box::new(Repository::of(stack, spec)?))),
            (Some(flux), ..) => Ok(Self::Flux(Artifact::of(stack, flux)?)),
            (_, Some(program), _) => Ok(Self::Program(Program::of(stack, &program.name)?)),
            (.., Some(folder)) => Ok(Self::Local(folder.into())),
            _ if template.may_supply_workspace() => Ok(Self::Workspace),
            _ => Err(Trouble::Spec(
                "the spec has no source; give projectRepo, fluxSource, programRef or workspaceTemplate.spec.local"
                    .into(),
            )),
        }
    }

    /// None for git, whose server must be asked, and for a stub.
    pub fn revision(&self) -> Option<&str> {
        match self {
            Self::Flux(artifact) => Some(&artifact.revision),
            Self::Program(program) => Some(&program.revision),
            Self::Local(_) | Self::Workspace => Some(""),
            Self::Git(_) | Self::Stub(_) => None,
        }
    }

    /// Whether only the Pod sees the files, so that the project is known only from a run's log.
    pub fn is_unseen(&self) -> bool {
        matches!(self, Self::Flux(_) | Self::Local(_) | Self::Workspace)
    }
}

/// A folder that is relative to the source's root, with no `..`.
fn inner_folder(field: &str, path: &str) -> Result<String, Trouble> {
    let segments: Vec<_> = path.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
    if segments.contains(&"..") {
        return Err(Trouble::Spec(format!("{field} holds `..`; write a folder inside the source")));
    }
    Ok(segments.join("/"))
}
