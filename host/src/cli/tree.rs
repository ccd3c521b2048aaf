use std::process::ExitCode;

use anyhow::bail;
use console::Term;

use super::view_flags::{self, ViewFlags};
use super::{action, output};
use crate::viewer::{Look, terminal};

/// Draw a parent with its children and their Pods, and say why anything is not healthy
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop tree application/shop -n argocd\n  wasmop tree hello/sample --watch")]
pub struct Arguments {
    /// The parent. KIND may be a plural or short name, with or without `.GROUP`
    #[arg(value_name = "KIND/NAME")]
    parent: String,
    /// The parent's namespace [default: the context's]
    #[arg(short, long, value_parser = view_flags::namespace)]
    namespace: Option<String>,
    /// Draw it again whenever it changes, until interrupted
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    view: ViewFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let (kind, name) = action::kind_and_name(&arguments.parent)?;
    let viewer = arguments.view.viewer(None).await?;
    let resource = action::find(&*viewer.home().catalog().await?, kind)?;
    let namespace = arguments.namespace.as_deref().unwrap_or(viewer.own_namespace());
    let id = resource.kind.object(if resource.namespaced { namespace } else { "" }, name);

    let (mut look, screen, mut last) = (Look::new(viewer), Term::stdout(), None);
    loop {
        let tree = look.tree(&id).await;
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
            return Ok(ExitCode::SUCCESS);
        }
        last = Some(now);
        look.renew().await;
    }
}
