use std::net::SocketAddr;

use anyhow::Context;
use tokio::net::TcpListener;
use wasmop_viewer::server;

use crate::view_flags::ViewFlags;
use crate::{output, parent_flags, process};

/// Serve a web page of what is running, on this machine and under your own RBAC
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop ui\n  wasmop ui -n shop --listen 127.0.0.1:8080")]
pub struct Arguments {
    /// A loopback address. Port 0 is any free one
    #[arg(long, default_value = "127.0.0.1:0", value_name = "ADDRESS", value_parser = loopback)]
    listen: SocketAddr,
    /// List only parents in this namespace [default: all]
    #[arg(short, long, value_parser = parent_flags::namespace)]
    namespace: Option<String>,
    #[command(flatten)]
    view: ViewFlags,
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    match text.replacen("localhost:", "127.0.0.1:", 1).parse::<SocketAddr>() {
        Ok(address) if address.ip().is_loopback() => Ok(address),
        Ok(_) => Err(
            "the page acts with your credentials, so it listens only on loopback; to use it from elsewhere, forward the port with ssh -L",
        ),
        Err(_) => Err("give an address and a port, such as 127.0.0.1:8080"),
    }
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let viewer = arguments.view.viewer(arguments.namespace)?;
    viewer.home().discovery.catalog().await?;
    process::raise_descriptor_limit();
    let listener = TcpListener::bind(arguments.listen).await;
    let listener =
        listener.with_context(|| format!("cannot listen on {}; choose another with --listen", arguments.listen))?;
    let shutdown = process::on_signal()?;
    eprintln!("Open this address. It works once, and then another is printed. Ctrl-C stops the server.");
    let serving = server::serve(viewer, listener, |url| drop(output::print(&format!("{url}\n"))));
    shutdown.run_until_cancelled(serving).await.transpose()?;
    Ok(())
}
