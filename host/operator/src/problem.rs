//! Why a Reconciler is not served as its spec says.

use std::fmt;

use wasmop_engine::SetupError;
use wasmop_engine::loader::LoadError;

#[derive(Clone, Debug)]
pub enum Problem {
    Setup(SetupError),
    /// The host's flags refuse a tool.
    ToolRefused {
        tool: String,
        cause: LoadError,
    },
    StatusConflict {
        earlier: String,
    },
    /// The digest that a rollout would start from cannot be loaded.
    RolloutBlocked(SetupError),
    ServedElsewhere {
        holder: String,
    },
    /// The plugin has webhooks, and the host no server for them.
    WebhooksNotServed,
    AdmissionIncomplete(String),
}

impl Problem {
    /// For the `Ready` condition and the log.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Setup(error) => error.reason(),
            Self::ToolRefused { .. } => "ToolRefused",
            Self::StatusConflict { .. } => "StatusConflict",
            Self::RolloutBlocked(_) => "RolloutBlocked",
            Self::ServedElsewhere { .. } => "ServedElsewhere",
            Self::WebhooksNotServed => "WebhooksNotServed",
            Self::AdmissionIncomplete(_) => "AdmissionIncomplete",
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setup(error) => error.fmt(out),
            Self::ToolRefused { tool, cause } => write!(out, "spec.tools.{tool}: {cause}"),
            Self::StatusConflict { earlier } => write!(
                out,
                "the earlier Reconciler {earlier} writes the status of the same parents; remove one, or keep them \
                 apart with spec.for.selector or spec.for.namespaces"
            ),
            Self::RolloutBlocked(cause) => write!(
                out,
                "the previous digest cannot be had: {cause}; remove spec.rollout to move all parents to the new one at once"
            ),
            Self::ServedElsewhere { holder } => write!(out, "{holder}; stop that host to have this one take over"),
            Self::WebhooksNotServed => out.write_str(
                "the plugin has webhooks, which this host does not serve; print the installation with \
                 `wasmop install --webhooks`, or give `wasmop run` --webhook-addr and --webhook-url",
            ),
            Self::AdmissionIncomplete(cause) => cause.fmt(out),
        }
    }
}

impl<Error: Into<SetupError>> From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::Setup(error.into())
    }
}
