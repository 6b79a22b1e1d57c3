//! An engine's quotas by name, and a channel's own.

use std::collections::BTreeMap;

use super::{Quota, QuotaOptions};
use crate::channel::Channel;
use crate::channel::membership::Membership;
use crate::channel::shared::{Phase, State};
use crate::options::Options;
use crate::sync::Mutex;
use crate::{Error, ErrorKind, Result};

#[derive(Default)]
pub(crate) struct Quotas(Mutex<BTreeMap<Box<str>, Quota>>);

impl Quotas {
    pub(crate) fn set(&self, name: &str, options: QuotaOptions) -> Result<Quota> {
        options.validate()?;
        let mut quotas = self.0.lock();
        let Some(known) = quotas.get(name).cloned() else {
            // It has no members, so this calls nothing under the lock, and nobody finds it without limits.
            let quota = Quota::named(name);
            quota.set_options(options)?;
            quotas.insert(name.into(), quota.clone());
            return Ok(quota);
        };
        drop(quotas);
        known.set_options(options).map(|()| known)
    }

    /// An unknown name is an error, or a mistyped tenant would have no limits.
    pub(crate) fn get(&self, name: &str) -> Result<Quota> {
        let found = self.0.lock().get(name).cloned();
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("no quota is named {name:?}")))
    }

    pub(crate) fn remove(&self, name: &str) -> Option<Quota> {
        self.0.lock().remove(name)
    }

    pub(crate) fn all(&self) -> Vec<Quota> {
        self.0.lock().values().cloned().collect()
    }
}

impl State {
    pub(in crate::channel) fn quotas(&self) -> Vec<Quota> {
        let quota = |it: &Membership| if let Membership::Quota(it) = it { Some(it.clone()) } else { None };
        self.memberships().filter_map(quota).collect()
    }
}

impl Channel {
    /// Sets or changes the limits of this channel alone, which apply beside those of its other quotas.
    pub fn set_limits(&self, options: QuotaOptions) -> Result<()> {
        options.validate()?;
        let mut state = self.lock_before(Phase::Closing)?.state;
        let own = state.extras().own_quota.get_or_insert_with(|| Quota::named("")).clone();
        drop(state);
        own.set_options(options)?;
        own.add(self)
    }

    /// The quotas that the channel is in.
    pub fn quotas(&self) -> Result<Vec<Quota>> {
        let state = self.lock()?.state;
        Ok(if state.phase < Phase::Closed { state.quotas() } else { Vec::new() })
    }
}
