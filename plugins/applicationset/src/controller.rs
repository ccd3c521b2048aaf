//! The flags of Argo CD's ApplicationSet controller, from `argocd-cmd-params-cm`.

use argo_settings::{ArgoCdCm, CMD_PARAMS_CM, Settings};
use wasmop_sdk::ErrorKind;

use crate::problem::{Problem, Reason, typed};
use crate::spec::ApplicationsSync;

const POLICY: &str = "applicationsetcontroller.policy";
const DRY_RUN: &str = "applicationsetcontroller.dryrun";

pub struct Controller(ArgoCdCm);

impl Controller {
    /// A Reconciler that does not grant the ConfigMap goes without it.
    pub fn read(settings: &Settings) -> Result<Self, Problem> {
        match settings.cmd_params() {
            Err(error) if error.kind == ErrorKind::Denied => Ok(Self(ArgoCdCm::default())),
            parameters => Ok(Self(parameters?)),
        }
    }

    pub fn check(&self) -> Result<(), Problem> {
        if self.0.flag(DRY_RUN) == Some(true) {
            let message = format!("{CMD_PARAMS_CM}: {DRY_RUN} is not supported; remove it, and use mode: observe");
            return Err(Problem::new(Reason::InvalidSpec, message));
        }
        Ok(())
    }

    /// The namespaces that are served besides the control plane's.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.0.list("applicationsetcontroller.namespaces")
    }

    /// Live values that stay on every Application. `what` is `labels` or `annotations`.
    pub fn preserved(&self, what: &str) -> Vec<String> {
        self.0.list(&format!("applicationsetcontroller.global.preserved.{what}")).map(Into::into).collect()
    }

    /// The policy of a set that names `own`. None if neither names one.
    pub fn policy(&self, own: Option<ApplicationsSync>) -> Result<Option<ApplicationsSync>, Problem> {
        let place = format!("{CMD_PARAMS_CM}: {POLICY}");
        let general = self.0.get(POLICY).map(|name| typed(Reason::InvalidSpec, &place, name.into())).transpose()?;
        let may_override = self.0.flag("applicationsetcontroller.enable.policy.override") == Some(true);
        Ok(if may_override { own.or(general) } else { general.or(own) })
    }
}
