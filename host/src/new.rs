use std::path::PathBuf;

use wasmop_devtools::authoring;
use wasmop_devtools::authoring::{Language, Names};

use crate::output::print;

/// Start a plugin: its source, a sample, a Reconciler and a test case
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop new greeter --lang python\n  \
    wasmop new website --lang go --group shop.example.com --kind WebSite")]
pub struct Arguments {
    /// Where to write it. The folder's name is the plugin's
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
    /// The language to write it in
    #[arg(long, value_enum)]
    lang: Language,
    /// The API group of its kind
    #[arg(long, default_value = "example.com")]
    group: String,
    /// The kind that it serves
    #[arg(long, default_value = "Greeting")]
    kind: String,
}

pub fn run(Arguments { folder, lang, group, kind }: Arguments) -> anyhow::Result<()> {
    let files = authoring::create(&folder, lang, &Names::new(&folder, &group, &kind)?)?;
    let (source, folder) = (folder.join(lang.source()), folder.to_string_lossy());
    print(&format!(
        "Wrote {files}.\nThe plugin is {source}. Next:\n\n  \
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
