//! Argo CD's names for what one plugin writes on an Application and the other acts on.

/// Of Application, ApplicationSet and AppProject.
pub const API_VERSION: &str = "argoproj.io/v1alpha1";
/// The annotation that asks for revisions to be looked up now.
pub const REFRESH: &str = "argocd.argoproj.io/refresh";
/// The annotation that holds the time at which a user approved deletions.
pub const DELETION_APPROVED: &str = "argocd.argoproj.io/deletion-approved";
/// With it, deleting the object deletes what it made.
pub const RESOURCES_FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
/// Holds an Application until its PreDelete hooks have run.
pub const PRE_DELETE_FINALIZER: &str = "pre-delete-finalizer.argocd.argoproj.io";
/// Holds an Application until its PostDelete hooks have run.
pub const POST_DELETE_FINALIZER: &str = "post-delete-finalizer.argocd.argoproj.io";
