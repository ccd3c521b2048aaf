//! From a task's module to what it does.

use jinja::{Templar, is_template, to_json};
use serde_json::{Value as Json, json};
use wasmop_sdk::Event;

use super::tasks::{Running, holds};
use super::{Exit, Runner, Scope};
use crate::arguments::{Arguments, as_list};
use crate::cluster::Stop;
use crate::module::{Kind, META_ACTIONS};
use crate::modules;
use crate::task::Task;

impl Runner {
    pub(super) fn act(
        &mut self,
        running: &mut Running,
        arguments: Arguments,
        templar: &Templar,
        scope: &Scope,
    ) -> Result<Json, Stop> {
        let (task, world) = (running.task, self.world.clone());
        // Templates reach the cluster too, so it is borrowed only once they are done.
        let cluster = || world.cluster.borrow_mut();
        world.cluster.borrow().check_not_halted()?;
        match task.module.kind {
            Kind::K8s => {
                let definitions = modules::definitions(&arguments, templar, &world.project)?;
                modules::k8s(&mut cluster(), &arguments, definitions)
            }
            Kind::K8sScale => {
                let definitions = modules::definitions(&arguments, templar, &world.project)?;
                modules::k8s_scale(&mut cluster(), &arguments, &definitions)
            }
            Kind::K8sInfo => modules::k8s_info(&mut cluster(), &arguments),
            Kind::K8sLog => modules::k8s_log(&mut cluster(), arguments),
            Kind::K8sStatus => modules::k8s_status(&mut cluster(), &arguments),
            Kind::K8sClusterInfo => {
                let version = world.version()?;
                modules::k8s_cluster_info(&mut cluster(), version)
            }
            Kind::K8sEvent => self.k8s_event(&arguments),
            Kind::RequeueAfter => {
                let time = arguments.required("time")?;
                self.requeue = Some((watches::parse_duration(&time)?, running.title.clone()));
                Ok(json!({"period": time}))
            }
            Kind::Pause => {
                let time = arguments
                    .seconds("minutes", 0)?
                    .saturating_mul(60)
                    .saturating_add(arguments.seconds("seconds", 0)?);
                cluster().pause(time).map(|()| json!({}))
            }
            Kind::SetFact => self.set_fact(arguments),
            Kind::IncludeVars => self.include_vars(&arguments, templar),
            Kind::Setup => {
                self.gather_facts();
                Ok(json!({}))
            }
            Kind::IncludeTasks | Kind::ImportTasks | Kind::IncludeRole | Kind::ImportRole => {
                match self.prepare_inclusion(task, &arguments, scope, running.outer) {
                    Ok(inclusion) => running.inclusions.push(inclusion),
                    Err(Exit::Invalid(message)) => return Err(message.into()),
                    Err(_) => return Err(Stop::Halted),
                }
                Ok(json!({}))
            }
            Kind::Meta => {
                let action =
                    Some(arguments.required("action")?).filter(|action| META_ACTIONS.contains(&action.as_str()));
                running.meta = Some(action.ok_or_else(|| "meta has no such action".to_owned())?);
                Ok(json!({}))
            }
            Kind::Assert => assert(task, &arguments, templar),
            Kind::Fail => {
                Err(arguments.required("msg").unwrap_or_else(|_| "Failed as requested from task".into()).into())
            }
            Kind::Debug => self.debug(running, &arguments, templar),
        }
    }

    fn debug(&mut self, running: &Running, arguments: &Arguments, templar: &Templar) -> Result<Json, Stop> {
        if arguments.count("verbosity")?.is_some_and(|level| level > 0) {
            return Ok(json!({"skipped": true}));
        }
        let result = match running.task.written("var") {
            Some(written) => {
                let value =
                    if is_template(written) { templar.value(&written.into()) } else { templar.expression(written) };
                match value {
                    Err(error) if error.undefined => json!({written: "VARIABLE IS NOT DEFINED!"}),
                    value => json!({written: to_json(&value?)?}),
                }
            }
            None => json!({"msg": arguments.get("msg").map_or(Ok("Hello world!".into()), to_json)?}),
        };
        if !running.is_secret {
            let shown = result["msg"].as_str().map_or_else(|| result.to_string(), Into::into);
            self.log.push(format!("{}: {shown}", running.title));
        }
        Ok(result)
    }

    fn k8s_event(&mut self, arguments: &Arguments) -> Result<Json, Stop> {
        let (reason, message) = (arguments.required("reason")?, arguments.required("message")?);
        let event = if arguments.text("type")? == "Warning" { Event::warning } else { Event::normal };
        // It may speak of a write that is yet to fail.
        if self.world.cluster.borrow().is_settled() && arguments.text("state")? != "absent" {
            self.events.push(event(reason, message));
        }
        Ok(json!({"result": {}}))
    }
}

fn assert(task: &Task, arguments: &Arguments, templar: &Templar) -> Result<Json, Stop> {
    let that = task.argument("that").ok_or_else(|| "the argument that is missing".to_owned())?;
    for condition in as_list(that) {
        if !holds(templar, std::slice::from_ref(&condition))? {
            let message =
                arguments.get("fail_msg").map_or(Ok(format!("Assertion failed: {condition}").into()), to_json)?;
            return Ok(
                json!({"failed": true, "assertion": to_json(&condition)?, "evaluated_to": false, "msg": message}),
            );
        }
    }
    Ok(json!({"msg": arguments.get("success_msg").map_or(Ok("All assertions passed".into()), to_json)?}))
}
