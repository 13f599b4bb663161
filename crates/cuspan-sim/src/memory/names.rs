//! The program's names for the parts of an allocation. A part gets a new one when it is used again, maybe while old work is still queued.

use std::collections::VecDeque;
use std::ops::Range;

/// Beyond this many, the oldest are forgotten.
const MAX_NAMES: usize = 256;

struct Given {
    addresses: Range<usize>,
    /// Empty for a buffer that has none.
    name: String,
    /// It holds for operations numbered above this.
    since: u64,
}

/// Oldest first.
#[derive(Default)]
pub(crate) struct Names(VecDeque<Given>);

impl Names {
    pub(crate) fn give(&mut self, addresses: Range<usize>, name: &str, now: u64) {
        let meets = |given: &&Given| {
            given.addresses.start < addresses.end && addresses.start < given.addresses.end
        };
        let is_known = match self.0.iter().rfind(meets) {
            Some(last) => {
                last.name == name
                    && last.addresses.start <= addresses.start
                    && addresses.end <= last.addresses.end
            }
            None => name.is_empty(),
        };
        if !is_known {
            self.0.push_back(Given {
                addresses,
                name: name.into(),
                since: now,
            });
            self.0.drain(..self.0.len().saturating_sub(MAX_NAMES));
        }
    }

    /// The name that operation `number` knew an address by.
    pub(crate) fn at(&self, address: usize, number: u64) -> Option<&str> {
        let given = self
            .0
            .iter()
            .rfind(|given| given.since < number && given.addresses.contains(&address))?;
        Some(given.name.as_str()).filter(|name| !name.is_empty())
    }
}
