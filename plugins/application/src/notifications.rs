//! Argo CD's notifications are not sent, so whoever subscribes to them is told.

use crate::api::ConditionType;
use crate::app::App;
use crate::reply::Reply;

const SUBSCRIBE: &str = "notifications.argoproj.io/subscribe";
const SUBSCRIPTIONS: &str = "notifications.argoproj.io/subscriptions";

pub fn warn(app: &App, reply: &mut Reply) {
    let own = app.object["metadata"]["annotations"].as_object().into_iter().flat_map(|annotations| annotations.keys());
    warn_of(own, "the Application", reply);
    if let Ok(project) = app.project() {
        warn_of(project.annotation_keys().iter(), &format!("its project {}", app.spec.project()), reply);
    }
}

/// Names no value, as a recipient may be a secret address.
fn warn_of<'a>(mut keys: impl Iterator<Item = &'a String>, holder: &str, reply: &mut Reply) {
    if let Some(key) = keys.find(|key| key.starts_with(SUBSCRIBE) || *key == SUBSCRIPTIONS) {
        let warning = format!(
            "{holder} has the annotation {key}, but wasmop sends no notifications; alert on its metrics or Events \
             instead, and remove the subscriptions"
        );
        reply.condition(ConditionType::NotificationWarning, &warning);
    }
}
