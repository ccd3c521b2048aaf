//! What the host would change for a parent and has not, as far as the caller's rights show it.

mod opening;
mod staleness;
mod text;

pub use text::{text, totals};

use wasmop_cluster::Address;
use wasmop_model::ObjectId;

use crate::Reader;
pub use crate::changes::{Change, Preview};
use crate::masking::masked;
use crate::reader::Reason;
use crate::served::{Liveness, serving};

impl Reader {
    /// `sync` is the parent's own word for whether it matches its source.
    pub(crate) async fn preview(&mut self, id: &ObjectId, sync: Option<&str>, has_children: bool) -> Preview {
        let home = self.viewer.home.clone();
        let Some(root) = self.get(&home, id).await else { return Preview::default() };
        let (all, parent) = (self.reconcilers().await, masked(&root));
        let serving = serving(&all, &parent);
        let mut preview = self.open(&root, &parent, &serving).await;
        let may_be_hidden = self.gaps.iter().any(|gap| gap.reason == Reason::Forbidden);
        preview.unverified = serving.iter().any(|served| served.is_hidden || served.host == Liveness::Unknown)
            || all.is_empty() && may_be_hidden && (has_children || !root.previews.is_empty());
        let outage = self.is_cut_off().then(|| "a cluster cannot be reached".to_owned());
        preview.stale = outage
            .or_else(|| staleness::unserved(&parent, &serving, preview.unverified))
            .or(preview.stale.take())
            .or_else(|| staleness::unfinished(&parent, sync, &preview));
        preview
    }

    /// Whether the host may not have seen the parent's latest edit, although its status does not show that. It takes a
    /// request, so it is for a command that ends with its answer.
    pub async fn is_just_edited(&mut self, id: &ObjectId) -> bool {
        let home = self.viewer.home.clone();
        let Some(resource) = self.resource_of(&home, id).await else { return false };
        let parent = home.get(Address::new(&resource, &id.namespace, &id.name)).await;
        parent.ok().flatten().is_some_and(|parent| staleness::is_just_edited(&parent, jiff::Timestamp::now()))
    }
}
