//! The options of a process that runs items.

use crate::Builder;
use crate::model::{Error, Policy, Result, Span};
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;

#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Node")]
#[serde(default)]
pub(crate) struct NodeArgs {
    /// How many items run at once [default: the number of cores]
    #[arg(short = 'j', long, value_name = "N")]
    slots: Option<NonZeroUsize>,
    /// Devices to hand out, such as gpu=0,1,2,3
    #[arg(long, value_name = "POOL=A,B", value_parser = pool)]
    resource: Vec<(String, Vec<String>)>,
    /// How long this node may be silent before its items are taken over [default: 10s]
    #[arg(long, value_name = "TIME")]
    lease: Option<Span>,
}

fn pool(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (pool, devices) = text.split_once('=').ok_or("write it as a pool and its devices, such as gpu=0,1")?;
    Ok((pool.trim().into(), devices.split(',').map(|device| device.trim().into()).collect()))
}

impl NodeArgs {
    pub fn or(self, earlier: Self) -> Self {
        let resource = if self.resource.is_empty() { earlier.resource } else { self.resource };
        Self { slots: self.slots.or(earlier.slots), resource, lease: self.lease.or(earlier.lease) }
    }

    pub fn is_given(&self) -> bool {
        self.slots.is_some() || self.lease.is_some() || !self.resource.is_empty()
    }

    pub fn slots(&self) -> usize {
        self.slots.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }

    pub fn configure(&self, builder: Builder) -> Builder {
        let builder = self.resource.iter().fold(builder, |builder, (pool, devices)| builder.resource(pool, devices));
        self.lease.into_iter().fold(builder.slots(self.slots()), |builder, lease| builder.lease(lease.0))
    }

    /// Refuses a job that only this node may run, if none of its items would ever fit.
    pub fn check_fits(&self, policy: &Policy) -> Result<()> {
        let (weight, slots) = (policy.weight(), self.slots());
        if weight as usize > slots {
            return Err(Error::invalid(format!("--weight is {weight}, and there are {slots} slots; raise -j")));
        }
        for (pool, needed) in policy.needs.iter().flatten() {
            let pools = self.resource.iter().filter(|(name, _)| name == pool);
            let offered: usize = pools.map(|(_, devices)| devices.len()).sum();
            if *needed as usize > offered {
                return Err(Error::invalid(format!(
                    "an item needs {pool}={needed}, and this run has {offered}; list its devices, as in --resource {pool}=0,1"
                )));
            }
        }
        Ok(())
    }
}
