use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use clap::Parser;
use serde_json::Value;
use wasmop_devtools::install::{self, Definitions, Given, Installation, Workload};
use wasmop_model::rbac::{Choices, Needs};
use wasmop_model::reconciler::{KIND, Size};
use wasmop_model::{Selector, json};

use crate::output::Format;

/// Every cluster has these, and they hold others' Pods.
const STOCK_NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];
/// A Deployment's name is a label too, and a shard's adds `-shard-63`.
const LONGEST_NAME: usize = 54;

/// Print the manifests that run wasmop in a cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    wasmop install --image registry.example.com/wasmop:0.1.0 | kubectl apply -f -\n  \
    wasmop install --config hello.yaml --only-reconcilers | kubectl apply -f -\n\n\
    kubectl cannot create a CRD and objects of its kind in one run. On a cluster that has\n\
    never had wasmop, apply the output twice, or first without --config.")]
pub struct Arguments {
    /// A file or folder of Reconcilers, to print with the RBAC rights that they need
    #[arg(long, value_name = "FILE|DIR")]
    config: Option<PathBuf>,
    /// Print only those Reconcilers and their rights, for an installation that exists
    #[arg(long, requires = "config", conflicts_with = "PodFlags")]
    only_reconcilers: bool,
    /// The installation's name, which its ServiceAccount, Deployment and Lease take
    #[arg(long, default_value = "wasmop", value_parser = label)]
    name: String,
    /// The namespace of its Pods
    #[arg(short, long, default_value = "wasmop-system", value_parser = label)]
    namespace: String,
    /// Leave out the Namespace, which would enforce `restricted` Pod Security on all that is in it
    #[arg(long)]
    existing_namespace: bool,
    /// Serve only the Reconcilers with these labels, such as "rights=wide"
    #[arg(long, value_name = "SELECTOR")]
    reconcilers: Option<String>,
    /// Serve the webhooks of plugins that admit or convert: a Service, a port, and the rights to register them
    #[arg(long)]
    webhooks: bool,
    /// How to print them
    #[arg(short, long, value_enum, default_value = "yaml", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    rights: RightsFlags,
    #[command(flatten)]
    pods: PodFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rights")]
struct RightsFlags {
    /// The CRDs of the parents and plugins, for their plurals and scopes; see `wasmop inspect --crds`
    #[arg(long, value_name = "FILE|DIR", requires = "config")]
    crds: Option<PathBuf>,
    /// Also give each Reconciler's serviceAccount all that its permissions allow
    #[arg(long, requires = "config")]
    grant_accounts: bool,
    /// Leave out the roles that let those who have the role `view` read the parents
    #[arg(long, requires = "config")]
    hide_parents: bool,
    /// Let plugins that manage roles and bindings give rights that they do not hold
    #[arg(long, requires = "config")]
    allow_escalation: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Pods")]
struct PodFlags {
    /// The image that you built from wasmop's Dockerfile [default: wasmop:VERSION]
    #[arg(long, value_parser = image)]
    image: Option<String>,
    /// A Secret in the installation's namespace to pull it with
    #[arg(long, value_name = "NAME", value_parser = secret_name)]
    image_pull_secret: Option<String>,
    /// Pods for each shard: one leads, and the others stand by
    #[arg(long, default_value_t = 2, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=100))]
    replicas: u16,
    /// Spread the parents over this many Deployments
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    shards: u8,
    /// Each Pod's memory limit
    #[arg(long, default_value = "2Gi", value_name = "SIZE")]
    memory: Size,
    /// Hear of pushes from GitHub and GitLab: a Service, and this Secret's key `secret` as the webhook's secret
    #[arg(long, value_name = "NAME", value_parser = secret_name)]
    push_secret: Option<String>,
    /// Further flags of `wasmop run`, such as --require-signatures
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<String>,
}

fn label(text: &str) -> Result<String, &'static str> {
    wasmop_model::names::is_label(text)
        .then(|| text.into())
        .ok_or("use 1 to 63 lower-case letters, digits and inner dashes")
}

fn secret_name(text: &str) -> Result<String, &'static str> {
    let sound = text.split('.').all(wasmop_model::names::is_label);
    sound.then(|| text.into()).ok_or("give the Secret's name alone; it must be in the installation's namespace")
}

fn image(text: &str) -> Result<String, &'static str> {
    let sound = !text.is_empty() && !text.contains("://") && text.chars().all(|letter| letter.is_ascii_graphic());
    sound.then(|| text.into()).ok_or("write it as REGISTRY/REPOSITORY:TAG")
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let given = arguments.config.as_deref().map(install::read_reconcilers).transpose()?.unwrap_or_default();
    let serves_webhooks = arguments.webhooks || given.iter().any(|given| !given.spec.permissions.admit.is_empty());
    let installation =
        Installation { name: arguments.name.clone(), namespace: arguments.namespace.clone(), serves_webhooks };
    ensure!(
        installation.name.len() <= LONGEST_NAME && installation.id().len() <= 63,
        "--name may have {LONGEST_NAME} characters, and 62 together with --namespace; shorten one"
    );
    let selector = arguments.reconcilers.as_deref().unwrap_or_default().parse();
    let selector: Selector = selector.map_err(|cause| anyhow!("--reconcilers: {cause}"))?;
    let (mut objects, mut warnings) = (Vec::new(), Vec::new());
    if !arguments.only_reconcilers {
        objects.extend(host(&arguments, &installation, &mut warnings)?);
    }
    objects.extend(reconcilers(&arguments, given, &installation, &mut warnings)?);
    for metadata in objects.iter().filter(|object| object["kind"] == KIND).map(|object| &object["metadata"]) {
        ensure!(
            selector.matches(&metadata["labels"]),
            "Reconciler {}: its labels do not match --reconcilers, so this installation would hold its rights and \
             not serve it; label it, or leave it out",
            json::text(&metadata["name"])
        );
    }

    let namespaces = objects.iter().filter_map(|object| object["metadata"]["namespace"].as_str());
    let others: BTreeSet<_> =
        namespaces.filter(|other| *other != installation.namespace && !STOCK_NAMESPACES.contains(other)).collect();
    for warning in warnings {
        eprintln!("warning: {warning}");
    }
    if !others.is_empty() {
        eprintln!("note: these namespaces get Roles, and must exist: {}", Vec::from_iter(others).join(", "));
    }
    if arguments.config.is_some() && !arguments.only_reconcilers {
        eprintln!(
            "note: on a cluster without the Reconciler CRD, kubectl creates the Reconcilers only on a second run"
        );
    }
    arguments.output.print_objects(&objects)
}

fn host(arguments: &Arguments, installation: &Installation, warnings: &mut Vec<String>) -> anyhow::Result<Vec<Value>> {
    let pods = &arguments.pods;
    let workload = Workload {
        image: pods.image.clone().unwrap_or(concat!("wasmop:", env!("CARGO_PKG_VERSION")).into()),
        image_pull_secret: pods.image_pull_secret.clone(),
        push_secret: pods.push_secret.clone(),
        replicas: pods.replicas,
        shards: pods.shards,
        memory: pods.memory,
        selector: arguments.reconcilers.clone(),
        flags: pods.flags.clone(),
    };
    ensure!(
        !installation.serves_webhooks || installation.name.starts_with(char::is_alphabetic),
        "--name must start with a letter, since the webhooks' Service takes it"
    );
    ensure!(
        installation.serves_webhooks || !pods.flags.iter().any(|flag| flag.starts_with("--webhook-addr")),
        "--webhook-addr after `--` would lack its Service and rights; give --webhooks instead"
    );
    ensure!(
        pods.push_secret.is_none() || installation.name.starts_with(char::is_alphabetic),
        "--name must start with a letter, since the Services for pushes take it"
    );
    ensure!(
        !pods.flags.iter().any(|flag| flag.starts_with("--push-addr")),
        "--push-addr after `--` would lack its Service and secret; give --push-secret instead"
    );
    check_flags(&workload.arguments(installation, 0))?;
    if pods.image.is_none() {
        warnings
            .push(format!("no registry has {}; build the Dockerfile, push the image and give --image", workload.image));
    }
    if installation.name != "wasmop" && arguments.reconcilers.is_none() {
        warnings.push(
            "it will serve every Reconciler; if the cluster has another installation, give each --reconcilers".into(),
        );
    }
    let is_shared = arguments.existing_namespace || STOCK_NAMESPACES.contains(&&*installation.namespace);
    let namespace = (!is_shared).then(|| installation.namespace_object());
    let base = installation.base(arguments.reconcilers.is_none());
    Ok(namespace.into_iter().chain(base).chain(workload.objects(installation)).collect())
}

/// A mistake would otherwise show only as a Pod that keeps crashing.
fn check_flags(arguments: &[String]) -> anyhow::Result<()> {
    for flag in arguments.iter().filter_map(|argument| argument.split('=').next()) {
        ensure!(!matches!(flag, "--config" | "--kubeconfig"), "{flag} after `--`: a Pod has no such file; remove it");
    }
    let program = std::iter::once("wasmop");
    super::Arguments::try_parse_from(program.chain(arguments.iter().map(String::as_str))).map(drop).map_err(|error| {
        let text = error.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\nUsage").next().unwrap_or_default();
        anyhow!("`wasmop run` would refuse the flags after `--`: {cause}")
    })
}

fn reconcilers(
    arguments: &Arguments,
    reconcilers: Vec<Given>,
    installation: &Installation,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Vec<Value>> {
    let RightsFlags { crds, grant_accounts, hide_parents, allow_escalation } = &arguments.rights;
    let definitions = crds.as_deref().map(Definitions::read).transpose()?.unwrap_or_default();
    let choices = Choices { crds: definitions.names(), escalation: *allow_escalation };
    let mut objects = Vec::new();
    for given in reconcilers {
        installation.check_claim(&given.manifest).map_err(|cause| anyhow!("{}: {cause}", given.place))?;
        let parents = definitions.resource(&given.spec.target.kind());
        let mut needs = Needs::of(&given.name, &given.spec, &parents, &installation.namespace, &choices)
            .context(given.place.clone())?;
        let mut about = install::warnings(&needs, *grant_accounts);
        if installation.serves_webhooks {
            needs.host.grant_migration();
            needs.host.grant_webhook_configurations(&installation.namespace, &given.name);
            about
                .push("the host may write its webhook configurations, which RBAC cannot limit to certain kinds".into());
        }
        let account = given.spec.service_account.as_ref();
        about.extend(account.filter(|_| !grant_accounts).map(|account| {
            let (namespace, name) = (&account.namespace, &account.name);
            format!(
                "its serviceAccount {namespace}/{name} gets no rights here; give it your own, or add --grant-accounts"
            )
        }));
        warnings.extend(about.iter().map(|warning| format!("Reconciler {}: {warning}", given.name)));
        if !hide_parents {
            objects.extend(installation.parents_viewers(&given.name, &parents));
        }
        objects.extend(installation.reconciler(&given.manifest, &needs, account.filter(|_| *grant_accounts)));
    }
    Ok(objects)
}
