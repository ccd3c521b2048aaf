//! A database: a password that never changes, a StatefulSet, a migration that runs once, and backups.

use wasmop_sdk::Fate;
use wasmop_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// A PostgreSQL image.
    image: String,
    /// SQL to run once, when the database first answers.
    migration: String,
    /// When to back up, in cron syntax.
    backup_schedule: String,
    /// The command that takes a backup and stores it.
    backup_command: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Status {
    /// Where clients connect.
    host: String,
    /// Whether the migration has run, so that its Job may be deleted.
    migrated: bool,
}

fn reconcile(database: &Parent<Spec, Status>, context: &Context) -> Result<Response<Status>> {
    let (name, spec) = (database.name(), &database.spec);
    let labels = json!({"database": name});
    let password =
        |variable: &str| json!({"name": variable, "valueFrom": {"secretKeyRef": {"name": name, "key": "password"}}});
    let client = |command: Value| {
        let env =
            json!([password("PGPASSWORD"), {"name": "PGHOST", "value": name}, {"name": "PGUSER", "value": "postgres"}]);
        let container = json!({"name": "client", "image": spec.image, "command": command, "env": env});
        json!({"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}})
    };

    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
        "stringData": {"password": context.random_text(32)},
    });
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
        "spec": {"clusterIP": "None", "selector": labels, "ports": [{"port": 5432}]},
    });
    let server = json!({
        "name": "postgres", "image": spec.image, "env": [password("POSTGRES_PASSWORD")],
        "volumeMounts": [{"name": "data", "mountPath": "/var/lib/postgresql"}],
    });
    let volume = json!({
        "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    let stateful_set = json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name},
        "spec": {
            "serviceName": name,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [server]}},
            "volumeClaimTemplates": [volume],
        },
    });
    let migration = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": format!("{name}-migration")},
        "spec": client(json!(["psql", "--command", spec.migration])),
    });
    let backup = json!({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": format!("{name}-backup")},
        "spec": {"schedule": spec.backup_schedule, "jobTemplate": {"spec": client(json!(spec.backup_command))}},
    });

    let job: Option<Value> = context.child_of_kind("batch/v1", "Job", &format!("{name}-migration"))?;
    let migrated = database.status.as_ref().is_some_and(|status| status.migrated)
        || job.is_some_and(|job| job["status"]["succeeded"] == 1);
    // A finished Job that is deleted is not lost, and must not run again.
    let migration = if migrated { Object::keep(migration) } else { Object::create(migration) };

    Ok(Response::new()
        // The volume outlives the Database, so its password must too.
        .with(Object::create(secret).when_parent_deleted(Fate::Leave))
        .apply(service)
        .apply(stateful_set)
        .with(migration.wave(1))
        .with(Object::apply(backup).wave(2))
        .status(Status { host: format!("{name}.{}.svc", database.namespace()), migrated }))
}

wasmop_sdk::plugin!(
    Plugin::new("example.com/v1", "Database", reconcile)
        .manages("", "secrets")
        .manages("", "services")
        .manages("apps", "statefulsets")
        .manages("batch", "jobs")
        .manages("batch", "cronjobs")
);
