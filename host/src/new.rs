use std::path::PathBuf;

use wasmop_devtools::authoring;
use wasmop_devtools::authoring::{Language, Names};

use crate::output::print;

/// Start a plugin: its source, a sample, a Reconciler and a test case
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop new greeter --lang python\n  \
    wasmop new website --lang go --group shop.example.com --kind WebSite\n  \
    wasmop new cache --lang helm --kind Cache\n  \
    wasmop new notes --lang rust --group apps --kind Deployment")]
pub struct Arguments {
    /// Where to write it. The folder's name is the plugin's
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
    /// The language to write it in
    #[arg(long, value_enum)]
    lang: Language,
    /// The API group of its kind. A built-in kind needs none [default: example.com]
    #[arg(long)]
    group: Option<String>,
    /// The kind that it serves. For a built-in one, such as Deployment, it brings no CRD and writes no status
    #[arg(long, default_value = "Greeting")]
    kind: String,
}

pub fn run(Arguments { folder, lang, group, kind }: Arguments) -> anyhow::Result<()> {
    let names = Names::new(&folder, group.as_deref(), &kind)?;
    let files = authoring::create(&folder, lang, &names)?;
    let serves = names.built_in().map(|kind| format!(", for the built-in kind {kind}")).unwrap_or_default();
    let (source, folder) = (folder.join(lang.source()), folder.to_string_lossy());
    print(&format!(
        "Wrote {files}.\nThe plugin is {source}{serves}. Next:\n\n  \
         cd {folder}\n  \
         wasmop build\n  \
         wasmop test\n  \
         wasmop run --config reconciler.yaml\n  \
         kubectl apply -f sample.yaml    # in another terminal\n",
        files = files.join(", "),
        source = source.display(),
        folder = shlex::try_quote(&folder)?,
    ))
}
