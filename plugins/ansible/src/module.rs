//! The modules that there are, and the arguments of each.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    K8s,
    K8sInfo,
    K8sScale,
    K8sLog,
    K8sClusterInfo,
    K8sStatus,
    K8sEvent,
    RequeueAfter,
    SetFact,
    IncludeVars,
    IncludeTasks,
    ImportTasks,
    IncludeRole,
    ImportRole,
    Assert,
    Fail,
    Debug,
    Meta,
    Pause,
    Setup,
}

pub struct Module {
    pub kind: Kind,
    /// An argument's other names follow it after `=`. The first may be given without its name if it ends in `!`.
    arguments: [&'static str; 2],
}

const COLLECTIONS: [&str; 7] = [
    "ansible.builtin.",
    "ansible.legacy.",
    "kubernetes.core.",
    "community.kubernetes.",
    "community.okd.",
    "redhat.openshift.",
    "operator_sdk.util.",
];
const NAMING: &str = "api_version=api=version kind name namespace validate_certs=verify_ssl";
const NEEDS_A_MACHINE: &str = "shell command raw script expect copy template file tempfile stat slurp find fetch lineinfile \
    replace blockinfile unarchive get_url uri git pip package wait_for k8s_exec k8s_cp helm helm_repository";
pub const META_ACTIONS: [&str; 10] = [
    "flush_handlers",
    "end_play",
    "end_host",
    "end_batch",
    "end_role",
    "noop",
    "clear_facts",
    "clear_host_errors",
    "refresh_inventory",
    "reset_connection",
];

pub fn short_name(name: &str) -> &str {
    COLLECTIONS.iter().find_map(|collection| name.strip_prefix(collection)).unwrap_or(name)
}

impl Module {
    pub fn named(name: &str) -> Result<Self, String> {
        let (kind, own) = match short_name(name) {
            "k8s" => (
                Kind::K8s,
                "resource_definition=definition=inline src template state force apply server_side_apply merge_type \
                 append_hash generate_name label_selectors delete_all=all delete_options continue_on_error validate \
                 hidden_fields wait wait_sleep wait_timeout wait_condition",
            ),
            "k8s_info" | "k8s_facts" => (
                Kind::K8sInfo,
                "label_selectors field_selectors hidden_fields wait wait_sleep wait_timeout wait_condition",
            ),
            "k8s_scale" => (
                Kind::K8sScale,
                "resource_definition=definition=inline src replicas current_replicas resource_version label_selectors \
                 wait wait_sleep wait_timeout",
            ),
            "k8s_log" => (Kind::K8sLog, "container tail_lines label_selectors"),
            "k8s_cluster_info" => (Kind::K8sClusterInfo, "invalidate_cache"),
            "k8s_status" => (Kind::K8sStatus, "status conditions replace=force replace_lists"),
            "k8s_event" => (
                Kind::K8sEvent,
                "message reason type state merge_type reportingComponent appendTimestamp source involvedObject",
            ),
            "requeue_after" => (Kind::RequeueAfter, "time"),
            "set_fact" => (Kind::SetFact, ""),
            "include_vars" => (Kind::IncludeVars, "file! dir name"),
            "include_tasks" | "include" => (Kind::IncludeTasks, "file! apply"),
            "import_tasks" => (Kind::ImportTasks, "file!"),
            name @ ("include_role" | "import_role") => (
                if name == "import_role" { Kind::ImportRole } else { Kind::IncludeRole },
                "name=role tasks_from handlers_from defaults_from vars_from public allow_duplicates apply rolespec_validate",
            ),
            "assert" => (Kind::Assert, "that fail_msg=msg success_msg quiet"),
            "fail" => (Kind::Fail, "msg"),
            "debug" => (Kind::Debug, "msg var verbosity"),
            "meta" => (Kind::Meta, "action!"),
            "pause" => (Kind::Pause, "seconds minutes prompt echo"),
            "setup" | "gather_facts" => (Kind::Setup, "gather_subset filter"),
            short if NEEDS_A_MACHINE.split_whitespace().any(|known| known == short) => {
                return Err(format!(
                    "the module {name} needs a machine or a network, which a plugin does not have; do that work in a Job"
                ));
            }
            _ => {
                return Err(format!(
                    "{name} is not a module or keyword that wasmop supports; docs/ansible.md lists those"
                ));
            }
        };
        Ok(Self { kind, arguments: [own, if short_name(name).starts_with("k8s") { NAMING } else { "" }] })
    }

    /// The main name of an argument. `set_fact` takes any.
    pub fn argument<'a>(&self, name: &'a str) -> Result<&'a str, String> {
        let all =
            || self.arguments.iter().flat_map(|list| list.split_whitespace()).map(|names| names.trim_end_matches('!'));
        match all().find(|names| names.split('=').any(|one| one == name)) {
            Some(names) => Ok(names.split('=').next().unwrap_or(name)),
            None if self.kind == Kind::SetFact => Ok(name),
            None => {
                let known: Vec<_> = all().filter_map(|names| names.split('=').next()).collect();
                Err(format!("the argument {name} is not supported; this module takes {}", known.join(", ")))
            }
        }
    }

    pub fn unnamed_argument(&self) -> Option<&'static str> {
        self.arguments[0].split(' ').next()?.strip_suffix('!')
    }

    pub fn writes(&self) -> bool {
        matches!(self.kind, Kind::K8s | Kind::K8sScale | Kind::K8sStatus)
    }
}
