//! Counting requests to API servers, by the Reconciler that they are made for.

use std::sync::{Arc, LazyLock};

use prometheus::{IntCounterVec, Opts};

pub static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let options = Opts::new("api_requests_total", "Requests to API servers.");
    IntCounterVec::new(options, &["reconciler", "method", "outcome"]).expect("the names are valid")
});

tokio::task_local! {
    /// The Reconciler that the running task works for.
    static WORKING_FOR: Arc<str>;
}

/// Counts the requests and pulls of some work as a Reconciler's.
pub async fn on_behalf_of<T>(reconciler: &str, work: impl Future<Output = T>) -> T {
    WORKING_FOR.scope(reconciler.into(), work).await
}

/// Empty for what Reconcilers share.
pub fn current_reconciler() -> Arc<str> {
    WORKING_FOR.try_with(Arc::clone).unwrap_or_default()
}

/// `refusal` is the status of an answer that was no success, or 0 if there was none.
pub(crate) fn count_request(method: &str, refusal: Option<u16>) {
    let outcome = match refusal {
        None => "ok".into(),
        Some(0) => "unreachable".into(),
        Some(code) => code.to_string(),
    };
    REQUESTS.with_label_values(&[&current_reconciler(), method, &outcome]).inc();
}
