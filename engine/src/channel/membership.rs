//! The groups, registries and quotas that a channel has to leave when it closes.

use smallvec::SmallVec;

use super::shared::State;
use super::{Channel, Group, Quota, Registry};

pub(super) enum Membership {
    /// With the channel's slot there.
    Group(Group, u32),
    Registry(Registry, std::sync::Arc<[u8]>),
    Quota(Quota),
}

impl Membership {
    pub(super) fn slot_in(&self, group: &Group) -> Option<u32> {
        if let Self::Group(it, slot) = self { (it == group).then_some(*slot) } else { None }
    }
}

impl State {
    pub(super) fn take_membership(&mut self, matches: impl Fn(&Membership) -> bool) -> Option<Membership> {
        let memberships = &mut self.extras.as_mut()?.memberships;
        memberships.iter().position(matches).map(|index| memberships.swap_remove(index))
    }

    pub(super) fn groups(&self) -> SmallVec<[Group; 2]> {
        let group = |it: &Membership| if let Membership::Group(it, _) = it { Some(it.clone()) } else { None };
        self.extras.iter().flat_map(|extras| &extras.memberships).filter_map(group).collect()
    }
}

impl Channel {
    /// The groups that the channel is in.
    pub fn groups(&self) -> crate::Result<Vec<Group>> {
        Ok(self.lock()?.state.groups().into_vec())
    }

    /// Once the channel is sealed. It remembers its quotas, which still limit the work that it has queued.
    pub(super) fn end_memberships(&self) {
        let mut state = self.state();
        let remembered = state.quotas().into_iter().map(Membership::Quota).collect();
        let memberships = std::mem::replace(&mut state.extras().memberships, remembered);
        drop(state);
        for membership in memberships {
            match membership {
                Membership::Group(group, slot) => group.vacate(slot),
                Membership::Registry(registry, key) => registry.vacate(&key, self),
                Membership::Quota(quota) => quota.vacate(self),
            }
        }
    }
}
