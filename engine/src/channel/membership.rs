//! The groups, registries and quotas that a channel has to leave when it closes.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;

use super::shared::State;
use super::{Channel, Group, Quota, Registry};

/// Up to this many are a plain list. A peer that picks its own topics can make a channel join any number.
const FEW: usize = 16;

pub(super) enum Membership {
    /// With the channel's slot there, which plays no part in a comparison.
    Group(Group, u32),
    Registry(Registry, Arc<[u8]>),
    Quota(Quota),
}

impl Membership {
    /// For looking up the membership of `group`.
    pub(super) fn of(group: &Group) -> Self {
        Self::Group(group.clone(), 0)
    }
}

impl PartialEq for Membership {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Group(one, _), Self::Group(other, _)) => one == other,
            (Self::Registry(one, key), Self::Registry(other, its_key)) => one == other && key == its_key,
            (Self::Quota(one), Self::Quota(other)) => one == other,
            _ => false,
        }
    }
}

impl Eq for Membership {}

impl Hash for Membership {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self {
            Self::Group(group, _) => group.hash(hasher),
            Self::Registry(_, key) => key.hash(hasher),
            Self::Quota(_) => {}
        }
    }
}

pub(super) enum Memberships {
    Few(Vec<Membership>),
    #[expect(clippy::box_collection, reason = "it keeps this as small as the list")]
    Many(Box<HashSet<Membership>>),
}

impl Default for Memberships {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl Memberships {
    /// For one that the channel does not have.
    pub(super) fn add(&mut self, membership: Membership) {
        match self {
            Self::Few(list) if list.len() < FEW => {
                list.reserve_exact(1);
                list.push(membership);
            }
            Self::Few(list) => *self = Self::Many(Box::new(list.drain(..).chain([membership]).collect())),
            Self::Many(set) => _ = set.insert(membership),
        }
    }
}

impl State {
    pub(super) fn memberships(&self) -> impl Iterator<Item = &Membership> {
        let (list, set) = match self.extras.as_ref().map(|it| &it.memberships) {
            Some(Memberships::Few(list)) => (&list[..], None),
            Some(Memberships::Many(set)) => (&[][..], Some(set.iter())),
            None => (&[][..], None),
        };
        list.iter().chain(set.into_iter().flatten())
    }

    pub(super) fn has_membership(&self, wanted: &Membership) -> bool {
        self.extras.as_ref().is_some_and(|extras| match &extras.memberships {
            Memberships::Few(list) => list.contains(wanted),
            Memberships::Many(set) => set.contains(wanted),
        })
    }

    pub(super) fn take_membership(&mut self, wanted: &Membership) -> Option<Membership> {
        match &mut self.extras.as_mut()?.memberships {
            Memberships::Few(list) => list.iter().position(|it| it == wanted).map(|at| list.swap_remove(at)),
            Memberships::Many(set) => {
                if set.len() * 8 < set.capacity() {
                    set.shrink_to_fit();
                }
                set.take(wanted)
            }
        }
    }

    pub(super) fn groups(&self) -> SmallVec<[Group; 2]> {
        let group = |it: &Membership| if let Membership::Group(it, _) = it { Some(it.clone()) } else { None };
        self.memberships().filter_map(group).collect()
    }
}

impl Channel {
    /// The groups that the channel is in, in no particular order.
    pub fn groups(&self) -> crate::Result<Vec<Group>> {
        Ok(self.lock()?.state.groups().into_vec())
    }

    /// Once the channel is sealed. It remembers its quotas, which still limit the work that it has queued.
    pub(super) fn end_memberships(&self) {
        let mut state = self.state();
        let remembered = Memberships::Few(state.quotas().into_iter().map(Membership::Quota).collect());
        let memberships = std::mem::replace(&mut state.extras().memberships, remembered);
        drop(state);
        let vacate = |membership| match membership {
            Membership::Group(group, slot) => group.vacate(slot),
            Membership::Registry(registry, key) => registry.vacate(&key, self),
            Membership::Quota(quota) => quota.vacate(self),
        };
        match memberships {
            Memberships::Few(list) => list.into_iter().for_each(vacate),
            Memberships::Many(set) => set.into_iter().for_each(vacate),
        }
    }
}
