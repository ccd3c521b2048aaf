//! What a plugin's admission would make of a parent that exists, if somebody wrote it again as it is.

use serde_json::{Value, json};
use wasmop_engine::WebhookPlugin;
use wasmop_model::Resource;
use wasmop_model::admission::{Phase, Request};
use wasmop_model::masking::Way;

use super::change::{self, Action, Change};

pub async fn changes(plugin: &WebhookPlugin, resource: &Resource, parent: &Value) -> Vec<Change> {
    let (mut changes, mut object) = (Vec::new(), parent.clone());
    for phase in Phase::ALL {
        let user = json!({"username": "wasmop:diff", "groups": ["system:authenticated"]});
        // As an update if the plugin sees those, or else as a creation.
        let requests = [parent.clone(), Value::Null]
            .map(|old| Request { dry_run: true, ..Request::new(resource.clone(), old, object.clone(), user.clone()) });
        let Some(request) = requests.iter().find(|request| plugin.sees(phase, request) == Ok(true)) else { continue };
        let change = |action, message| Change::new(action, &request.id(), message);
        let decision = match plugin.ask(phase, request, |world| world.quiet = true).await {
            Ok(decision) => decision,
            Err(cause) => {
                return vec![change(Action::Fail, format!("the plugin failed to {} it: {cause}", phase.name()))];
            }
        };
        if let Some(refusal) = decision.refusal {
            changes.push(change(Action::Refuse, refusal));
            break;
        }
        if let Some(changed) = decision.object {
            let mut secrets = decision.secrets;
            secrets.learn_within(&request.object);
            secrets.learn_within(&changed);
            let masking = secrets.redactor(Way::Mask);
            let fields = change::fields(&request.object, &changed, |object| masking.value(object));
            changes.push(Change { fields, ..change(Action::Default, "when it is next changed".into()) });
            object = changed;
        }
    }
    changes
}
