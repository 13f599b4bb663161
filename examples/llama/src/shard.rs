//! Which part of each layer a GPU computes under tensor parallelism.

use std::ops::Range;

use crate::config::Config;

/// Some heads of a layer's attention, and some columns of its MLP.
pub struct Shard {
    /// Elements of all heads' queries.
    pub queries: Range<usize>,
    /// Elements of all heads' keys, or values.
    pub keys: Range<usize>,
    pub columns: Range<usize>,
    /// The sizes of a model that has only these.
    pub config: Config,
}

impl Shard {
    /// A head of keys stays with the query heads that use it, so each shard needs at least one.
    pub fn most(config: &Config) -> usize {
        config.kv_heads.min(config.intermediate)
    }

    /// The shard `index` of `count`. They are as equal as the sizes allow.
    pub fn new(config: &Config, index: usize, count: usize) -> Self {
        let share_of = |all: usize| index * all / count..(index + 1) * all / count;
        let kv_heads = share_of(config.kv_heads);
        let columns = share_of(config.intermediate);
        let heads_per_key = config.heads / config.kv_heads;
        let keys = kv_heads.start * config.head..kv_heads.end * config.head;
        Self {
            queries: keys.start * heads_per_key..keys.end * heads_per_key,
            keys,
            config: Config {
                heads: kv_heads.len() * heads_per_key,
                kv_heads: kv_heads.len(),
                intermediate: columns.len(),
                ..config.clone()
            },
            columns,
        }
    }
}
