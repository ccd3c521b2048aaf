use anyhow::bail;
use console::Term;
use wasmop_viewer::{Reader, terminal};

use crate::output;
use crate::parent_flags::ParentFlags;
use crate::view_flags::ViewFlags;

/// Draw a parent with its children and their Pods, and say why anything is not healthy
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop tree application/shop -n argocd\n  wasmop tree hello/sample --watch")]
pub struct Arguments {
    #[command(flatten)]
    parent: ParentFlags,
    /// Draw it again whenever it changes, until interrupted
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    view: ViewFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let parent = arguments.parent.parse()?;
    let viewer = arguments.view.viewer(None)?;
    let (_, id) = parent.locate(viewer.home(), viewer.own_namespace()).await?;

    let (mut reader, screen, mut last) = (Reader::new(viewer), Term::stdout(), None);
    loop {
        let tree = reader.tree(&id).await;
        let size = screen.size_checked().filter(|_| arguments.watch);
        let now = match (&tree.nodes[..], tree.gaps.first(), size) {
            ([], Some(gap), _) if last.is_none() => bail!("{}", terminal::harmless(&gap.to_string())),
            ([], None, _) if last.is_none() => bail!("{id} does not exist"),
            ([], Some(_), _) => (String::new(), terminal::warnings(&tree.gaps)),
            ([], None, _) => (format!("{id} does not exist\n"), String::new()),
            (_, _, Some((rows, columns))) => (terminal::screenful(&tree, rows.into(), columns.into()), String::new()),
            _ => (terminal::tree(&tree), terminal::warnings(&tree.gaps)),
        };
        if last.as_ref() != Some(&now) {
            if size.is_some() {
                screen.clear_screen()?;
            } else if last.is_some() {
                output::print("\n")?;
            }
            output::print(&now.0)?;
            eprint!("{}", now.1);
        }
        if !arguments.watch {
            return Ok(());
        }
        last = Some(now);
        reader.renew().await;
    }
}
