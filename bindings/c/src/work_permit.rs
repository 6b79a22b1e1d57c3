//! A quota's limit on work, for an executor of the user's own.

use std::ffi::c_void;
use std::sync::Arc;

use ferrule::WorkPermit;
use ferrule::handles::HandleTable;

use crate::boundary::{guard, required};
use crate::channel::ferrule_channel;
use crate::status::ferrule_status;
use crate::user_data::{UserData, ferrule_destructor};

static PERMITS: HandleTable<WorkPermit> = HandleTable::new("work permit");

/// Until it is released, it counts as one piece of `work` in each quota of its channel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_work_permit {
    pub id: u64,
}

/// Gets a new permit, to release when the work is done.
pub type ferrule_work_permit_fn = Option<extern "C" fn(permit: ferrule_work_permit, user: *mut c_void)>;

/// Calls `start` once, and then destroys `user`: within this call if the channel's quotas have room for one
/// more piece of work, and otherwise on the channel's loop, after those who asked before. Once that
/// loop has ended, it runs on the thread that makes room. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_start_work(
    channel: ferrule_channel,
    start: ferrule_work_permit_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
) -> ferrule_status {
    guard(|| {
        let (channel, start) = (channel.get()?, required("start", start)?);
        let user = UserData::hand_over(user, destroy, |user| Ok(Arc::new(user)))?;
        let grant = move |permit| start(ferrule_work_permit { id: PERMITS.insert(permit) }, user.pointer());
        channel.start_work(grant.clone()).into_iter().for_each(grant);
        Ok(())
    })
}

/// Ends the work and its handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_work_permit_release(permit: ferrule_work_permit) -> ferrule_status {
    guard(|| PERMITS.remove(permit.id).map(drop))
}
