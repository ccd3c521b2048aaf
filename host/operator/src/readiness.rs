//! Whether this process is fit to replace another.

use std::collections::BTreeSet;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Readiness(watch::Sender<State>);

#[derive(Default)]
struct State {
    /// Every plugin has been loaded or has failed to, so that one that never worked blocks no upgrade.
    has_loaded: bool,
    /// The Reconcilers that have been served, and whose plugin or tool this process cannot get. None until it has tried.
    lacking: Option<BTreeSet<String>>,
    /// Neither of these waits for a webhook or a Lease, so a Pod can become ready while its Service has no other.
    is_loading_webhooks: bool,
    lacks_certificate: Option<String>,
}

impl Readiness {
    pub fn mark_loaded(&self) {
        self.0.send_modify(|state| state.has_loaded = true);
    }

    pub fn expect_webhooks(&self) {
        self.0.send_modify(|state| state.is_loading_webhooks = true);
        self.note_certificate(Some("getting the webhooks' certificate".into()));
    }

    /// For good: a Reconciler that comes later must not take every Pod out of the Service.
    pub fn mark_webhooks_loaded(&self) {
        self.0.send_if_modified(|state| std::mem::take(&mut state.is_loading_webhooks));
    }

    pub fn note_certificate(&self, lack: Option<String>) {
        self.0
            .send_if_modified(|state| std::mem::replace(&mut state.lacks_certificate, lack) != state.lacks_certificate);
    }

    pub fn set_lacking(&self, reconcilers: BTreeSet<String>) {
        self.0.send_modify(|state| state.lacking = Some(reconcilers));
    }

    pub fn note(&self, reconciler: &str, is_lacking: bool) {
        self.0.send_if_modified(|state| {
            let lacking = state.lacking.get_or_insert_default();
            if is_lacking { lacking.insert(reconciler.into()) } else { lacking.remove(reconciler) }
        });
    }

    /// Forgets the Reconcilers that have gone.
    pub fn retain(&self, is_served: impl Fn(&str) -> bool) {
        self.0.send_modify(|state| state.lacking.get_or_insert_default().retain(|name| is_served(name)));
    }

    /// How many Reconcilers it lacks something for, once that is known.
    pub fn lacks(&self) -> Option<usize> {
        self.0.borrow().lacking.as_ref().map(BTreeSet::len)
    }

    pub async fn changed(&self) {
        self.0.subscribe().changed().await.ok();
    }

    /// The error says why it is not ready.
    pub fn check(&self) -> Result<(), String> {
        let state = self.0.borrow();
        let lacking: Vec<_> = state.lacking.iter().flatten().map(String::as_str).collect();
        if !lacking.is_empty() {
            return Err(format!(
                "this process cannot get the plugin or a tool of {}; its log says why. Mend the source, or suspend the \
                 Reconciler",
                lacking.join(", ")
            ));
        }
        if let Some(cause) = &state.lacks_certificate {
            return Err(cause.clone());
        }
        (state.has_loaded && !state.is_loading_webhooks)
            .then_some(())
            .ok_or_else(|| "connecting, or loading plugins".into())
    }
}
