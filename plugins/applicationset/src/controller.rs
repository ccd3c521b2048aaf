//! The flags of Argo CD's ApplicationSet controller, from `argocd-cmd-params-cm`.

use argo_settings::{ArgoCdCm, CMD_PARAMS_CM, Settings};
use wasmop_sdk::ErrorKind;

use crate::problem::{Problem, Reason, typed};
use crate::spec::ApplicationsSync;

const POLICY: &str = "applicationsetcontroller.policy";
const PROVIDERS: &str = "applicationsetcontroller.enable.scm.providers";
const ALLOWED_PROVIDERS: &str = "applicationsetcontroller.allowed.scm.providers";
const DRY_RUN: &str = "applicationsetcontroller.dryrun";

pub struct Controller {
    flags: ArgoCdCm,
    /// Why the flags are not followed.
    pub warning: Option<String>,
}

impl Controller {
    /// A Reconciler that does not grant the ConfigMap goes without it.
    pub fn read(settings: &Settings) -> Result<Self, Problem> {
        match settings.cmd_params() {
            Err(error) if error.kind == ErrorKind::Denied => {
                let warning = format!("{CMD_PARAMS_CM} and its {POLICY} are not followed: {}", error.message);
                Ok(Self { flags: ArgoCdCm::default(), warning: Some(warning) })
            }
            parameters => Ok(Self { flags: parameters?, warning: None }),
        }
    }

    pub fn check(&self) -> Result<(), Problem> {
        if self.flags.flag(DRY_RUN) == Some(true) {
            let message = format!("{CMD_PARAMS_CM}: {DRY_RUN} is not supported; remove it, and use mode: observe");
            return Err(Problem::new(Reason::InvalidSpec, message));
        }
        Ok(())
    }

    /// Whether a `pullRequest` or `scmProvider` generator may ask this `api`, which is empty for the public one.
    pub fn check_provider(&self, api: &str) -> Result<(), Problem> {
        if self.flags.flag(PROVIDERS) == Some(false) {
            return Err(Problem::generation(format!("{PROVIDERS} in {CMD_PARAMS_CM} turns this generator off")));
        }
        let allowed: Vec<_> = self.flags.list(ALLOWED_PROVIDERS).collect();
        if api.is_empty() || allowed.is_empty() || allowed.contains(&api) {
            return Ok(());
        }
        let allowed = allowed.join(", ");
        Err(Problem::generation(format!("api: {ALLOWED_PROVIDERS} in {CMD_PARAMS_CM} allows only {allowed}")))
    }

    /// Whether a `tokenRef` must name a Secret that is labelled for it.
    pub fn has_strict_tokens(&self) -> bool {
        self.flags.flag("applicationsetcontroller.enable.tokenref.strict.mode") == Some(true)
    }

    pub fn reads_submodules(&self) -> bool {
        self.flags.flag("applicationsetcontroller.enable.git.submodule") != Some(false)
    }

    pub fn follows_strategies(&self) -> bool {
        self.flags.flag("applicationsetcontroller.enable.progressive.syncs") != Some(false)
    }

    /// The namespaces that are served besides the control plane's.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.flags.list("applicationsetcontroller.namespaces")
    }

    /// Live values that stay on every Application. `what` is `labels` or `annotations`.
    pub fn preserved(&self, what: &str) -> Vec<String> {
        self.flags.list(&format!("applicationsetcontroller.global.preserved.{what}")).map(Into::into).collect()
    }

    /// The policy of a set that names `own`. None if neither names one.
    pub fn policy(&self, own: Option<ApplicationsSync>) -> Result<Option<ApplicationsSync>, Problem> {
        let place = format!("{CMD_PARAMS_CM}: {POLICY}");
        let general = self.flags.get(POLICY).map(|name| typed(Reason::InvalidSpec, &place, name.into())).transpose()?;
        let may_override = self.flags.flag("applicationsetcontroller.enable.policy.override") == Some(true);
        Ok(if may_override { own.or(general) } else { general.or(own) })
    }
}
