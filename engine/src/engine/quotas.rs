//! An engine's named quotas, and its own budget.

use super::Engine;
use crate::options::Options;
use crate::{EngineOptions, Quota, QuotaOptions, Result};

impl Engine {
    /// Defines the quota with this name, or changes its limits. Channels [join](crate::Channel::join_quota) it.
    pub fn set_quota(&self, name: &str, options: QuotaOptions) -> Result<Quota> {
        self.common.process.check()?;
        self.common.quotas.set(name, options)
    }

    /// The quota with this name.
    pub fn quota(&self, name: &str) -> Result<Quota> {
        self.common.process.check()?;
        self.common.quotas.get(name)
    }

    /// Forgets a name. The quota goes on binding the channels that are in it.
    pub fn remove_quota(&self, name: &str) -> Result<Option<Quota>> {
        self.common.process.check().map(|()| self.common.quotas.remove(name))
    }

    /// The named quotas, in the order of their names.
    pub fn quotas(&self) -> Result<Vec<Quota>> {
        self.common.process.check().map(|()| self.common.quotas.all())
    }

    /// Changes the [`memory_budget`](EngineOptions::memory_budget), which is the engine's own quota of bytes.
    pub fn set_memory_budget(&self, memory_budget: usize) -> Result<()> {
        self.common.process.check()?;
        EngineOptions { memory_budget, ..Default::default() }.validate()?;
        self.common.budget.set_limit(memory_budget);
        self.loops[0].execute_always(|| ())
    }
}
