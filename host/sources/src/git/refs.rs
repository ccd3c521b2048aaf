//! A repository's refs, and which commit a revision means.

use gix::ObjectId;
use gix::protocol::handshake::Ref;

use crate::range::Range;

const FULL_DIGITS: usize = 40;
const FEWEST_DIGITS: usize = 7;

/// In the server's order, which puts branches before tags.
#[derive(PartialEq)]
pub struct Refs(Vec<ListedRef>);

#[derive(PartialEq)]
struct ListedRef {
    name: String,
    /// What the ref holds: the commit, or an annotated tag of it.
    target: ObjectId,
    commit: ObjectId,
}

impl Refs {
    pub fn new(advertised: Vec<Ref>) -> Self {
        let named = advertised.iter().filter_map(|advertised| {
            let (name, target, peeled) = advertised.unpack();
            Some(ListedRef { name: name.to_string(), target: target?.into(), commit: peeled.or(target)?.into() })
        });
        Self(named.collect())
    }

    /// The highest tag in a version range, else the first ref with that full or short name.
    pub fn find(&self, revision: &str, tag_prefix: &str) -> Option<String> {
        let tags = self
            .0
            .iter()
            .filter_map(|named| Some((named.name.strip_prefix("refs/tags/")?.strip_prefix(tag_prefix)?, named)));
        let by_name = || {
            self.0.iter().find(|named| {
                let prefix = named.name.strip_suffix(revision);
                matches!(prefix, Some("" | "refs/" | "refs/heads/" | "refs/tags/" | "refs/remotes/"))
            })
        };
        let by_range = Range::parse_unless_version(revision).and_then(|range| range.highest(tags));
        by_range.or_else(by_name).map(|named| named.commit.to_string())
    }

    /// What to ask for to get the commit or tag with these leading digits, if refs have just one such.
    pub fn pointing_at(&self, digits: &str) -> Option<ObjectId> {
        let prefix = gix::hash::Prefix::from_hex(digits).ok()?;
        let mut matching =
            self.0.iter().filter(|named| [named.commit, named.target].iter().any(|id| prefix.cmp_oid(id).is_eq()));
        let first = matching.next()?;
        matching.all(|other| other.commit == first.commit).then_some(first.target)
    }

    /// What a clone would fetch.
    pub fn tips(&self) -> Vec<ObjectId> {
        let cloned = |name: &str| name == "HEAD" || name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
        let mut tips: Vec<_> = self.0.iter().filter(|named| cloned(&named.name)).map(|named| named.target).collect();
        tips.sort();
        tips.dedup();
        tips
    }
}

pub fn is_full_commit(revision: &str) -> bool {
    revision.len() == FULL_DIGITS && is_commit(revision)
}

/// Full or abbreviated.
pub fn is_commit(revision: &str) -> bool {
    (FEWEST_DIGITS..=FULL_DIGITS).contains(&revision.len()) && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}
