//! Why a parent is reconciled.

use std::fmt;

/// From the most urgent to the least.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    /// The parent is being deleted with `--cascade=orphan`.
    Orphaned,
    Parent,
    Child,
    /// The last pass left something to do.
    Again,
    Created,
    Read,
    Retry,
    Requeue,
    Start,
    Reload,
    Resync,
    /// Only the parent's status changed.
    Status,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Triggers(u16);

impl Trigger {
    const ALL: [Self; 12] = [
        Self::Orphaned,
        Self::Parent,
        Self::Child,
        Self::Again,
        Self::Created,
        Self::Read,
        Self::Retry,
        Self::Requeue,
        Self::Start,
        Self::Reload,
        Self::Resync,
        Self::Status,
    ];

    /// 0 is the most urgent.
    pub fn lane(self) -> usize {
        match self {
            Self::Orphaned | Self::Parent | Self::Child | Self::Again => 0,
            Self::Created | Self::Read | Self::Retry | Self::Requeue | Self::Status => 1,
            Self::Start | Self::Reload | Self::Resync => 2,
        }
    }
}

impl Triggers {
    pub fn has(self, trigger: Trigger) -> bool {
        self.0 & 1 << trigger as u16 != 0
    }

    pub fn are_among(self, triggers: &[Trigger]) -> bool {
        self.iter().all(|trigger| triggers.contains(&trigger))
    }

    pub fn insert(&mut self, trigger: Trigger) {
        self.0 |= 1 << trigger as u16;
    }

    pub fn iter(self) -> impl Iterator<Item = Trigger> {
        Trigger::ALL.into_iter().filter(move |trigger| self.has(*trigger))
    }
}

impl fmt::Display for Triggers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.iter().map(|trigger| format!("{trigger:?}").to_lowercase()).collect();
        formatter.write_str(&names.join(","))
    }
}
