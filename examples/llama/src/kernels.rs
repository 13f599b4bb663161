//! Safe functions over the kernels of `kernels.cu`, on one stream.

use std::marker::PhantomData;

use anyhow::ensure;
use cuspan_core::Result;
use cuspan_core::{Buffer, Stream, ViewMut};

use crate::cache::Shelf;
use crate::config::Config;
use crate::weights::Number;

pub use gpu::{F32OrF16OrBf16, MOST_ROWS, PAGE};

/// Some kernels index all their rows with 32 bits. This leaves room for a loop's last step.
const MOST_ELEMENTS: usize = 1 << 31;

#[cuspan_core::kernels("src/kernels.cu")]
// SAFETY: every kernel waits for earlier work before it touches memory, and writes all of its `Out`. No two threads write the same
// element. The safe kernels stay within their lengths, and use no constant that is given at load.
unsafe mod gpu {
    const HEADS: usize;
    const KV_HEADS: usize;
    const HEAD: usize;
    /// The tokens in a page.
    pub const PAGE: usize = 16;
    /// The most tokens in one step.
    pub const MOST_ROWS: usize = 64;
    const THREADS: usize = 256;

    /// # Safety
    /// For each row, `embedding` must have `len` elements at `token * len`.
    #[grid(rows)]
    #[block(THREADS)]
    #[dependent]
    #[requires(rows <= MOST_ROWS)]
    #[requires(rows * len <= MOST_ELEMENTS)]
    unsafe fn embed<T: f32 + f16 + bf16>(
        #[len(rows * len)] x: Out<f32>,
        embedding: &[T],
        #[len(3 * MOST_ROWS + _pages)] table: &[u32],
        len: u32,
    );

    #[grid(rows)]
    #[block(THREADS)]
    #[dependent]
    #[requires(rows * len <= MOST_ELEMENTS)]
    fn normalise<T: f32 + f16 + bf16>(
        #[len(rows * len)] y: Out<T>,
        #[len(rows * len)] x: &[f32],
        #[len(len)] weights: &[T],
        len: u32,
        epsilon: f32,
    );

    /// # Safety
    /// The sizes given at load must be those of a [`Config`]. For each row, the table must list the page of its position,
    /// and `cache` must have that page. No two rows may have the same place in a page.
    #[grid(rows)]
    #[block(THREADS)]
    #[dependent]
    #[requires(rows <= MOST_ROWS)]
    #[requires(layer < layers)]
    unsafe fn store<T: f32 + f16 + bf16>(
        #[len(rows * (HEADS + 2 * KV_HEADS) * HEAD)] qkv: &mut [f32],
        cache: &mut [T],
        #[len(3 * MOST_ROWS + _pages)] table: &[u32],
        #[len(HEAD / 2)] frequencies: &[f32],
        layer: u32,
        layers: u32,
    );

    /// # Safety
    /// The sizes given at load must be those of a [`Config`]. For each row, the table must list the pages up to its position, and
    /// `cache` must have those pages.
    #[grid(HEADS, rows)]
    #[block(THREADS)]
    #[dependent]
    #[requires(rows <= MOST_ROWS)]
    #[requires(layer < layers)]
    unsafe fn attend<T: f32 + f16 + bf16>(
        #[len(rows * HEADS * HEAD)] y: Out<T>,
        #[len(rows * (HEADS + 2 * KV_HEADS) * HEAD)] qkv: &[f32],
        cache: &[T],
        #[len(3 * MOST_ROWS + _pages)] table: &[u32],
        layer: u32,
        layers: u32,
    );

    #[threads(n)]
    #[dependent]
    #[requires(n % len == 0)]
    fn gate<T: f32 + f16 + bf16>(
        #[len(n)] y: Out<T>,
        #[len(2 * n)] gate_and_up: &[f32],
        len: u32,
        n: usize,
    );

    #[grid(rows)]
    #[block(THREADS)]
    #[dependent]
    #[requires(len > 0)]
    #[requires(rows * len <= MOST_ELEMENTS)]
    fn choose(#[len(rows)] tokens: &mut [u32], #[len(rows * len)] logits: &[f32], len: u32);
}

/// One token of a step.
pub struct Row {
    pub token: u32,
    pub position: usize,
    /// Where its sequence's pages start among the step's.
    pub first_page: usize,
}

/// The tokens that one pass computes, of any number of sequences.
#[derive(Default)]
pub struct Step {
    pub rows: Vec<Row>,
    pub pages: Vec<u32>,
}

pub struct Kernels<T> {
    pub stream: Stream,
    config: Config,
    /// Two of the config's sizes, in the type that the kernels take.
    hidden: u32,
    intermediate: u32,
    /// The step, on the GPU.
    table: Buffer<u32>,
    frequencies: Buffer<f32>,
    loaded: gpu::Kernels,
    number: PhantomData<T>,
}

impl<T: Number> Kernels<T> {
    pub fn new(stream: Stream, config: &Config, most_pages: usize) -> anyhow::Result<Self> {
        let loaded =
            gpu::Kernels::load_in(stream.context(), config.heads, config.kv_heads, config.head)?;
        Ok(Self {
            table: stream.zeros(3 * MOST_ROWS + most_pages)?,
            frequencies: stream.upload(&config.frequencies)?,
            loaded,
            stream,
            config: config.clone(),
            hidden: config.hidden.try_into()?,
            intermediate: config.intermediate.try_into()?,
            number: PhantomData,
        })
    }

    /// Uploads the step that the next pass computes, having checked all that the kernels will index by it.
    pub fn set_step(
        &mut self,
        Step { rows, pages }: &Step,
        shelf: &Shelf<T>,
    ) -> anyhow::Result<()> {
        let is_valid = |row: &Row| {
            (row.token as usize) < self.config.vocabulary
                && row.first_page + row.position / PAGE < pages.len()
        };
        ensure!(
            rows.len() <= MOST_ROWS && rows.iter().all(is_valid),
            "a step has a row that is out of range"
        );
        ensure!(
            pages.iter().all(|page| (*page as usize) < shelf.pages()),
            "a step has a page that the cache lacks"
        );
        let mut table: Vec<u32> = rows
            .iter()
            .flat_map(|row| [row.token, row.position as u32, row.first_page as u32])
            .collect();
        table.resize(3 * MOST_ROWS, 0);
        table.extend(pages);
        Ok(self
            .stream
            .copy(&mut self.table.slice_mut(..table.len())?, &table)?)
    }

    pub fn embed(&self, embedding: &Buffer<T>, rows: usize) -> Result<Buffer<f32>> {
        assert_eq!(embedding.len(), self.config.vocabulary * self.config.hidden);
        // SAFETY: `set_step` has checked that the tokens are in the vocabulary, and `embedding` has a row for each of those.
        unsafe {
            self.loaded
                .embed(&self.stream, embedding, &self.table, self.hidden, rows)
        }
    }

    pub fn normalise(&self, x: &Buffer<f32>, weights: &Buffer<T>) -> Result<Buffer<T>> {
        self.loaded
            .normalise(&self.stream, x, weights, self.config.epsilon)
    }

    /// Adds the rows' keys and values to one of the shelf's layers, and has each row attend to its sequence so far.
    pub fn attend(
        &self,
        mut qkv: Buffer<f32>,
        shelf: &mut Shelf<T>,
        layer: u32,
    ) -> Result<Buffer<T>> {
        let Self {
            stream,
            table,
            frequencies,
            loaded,
            ..
        } = self;
        let layers = shelf.layers;
        let cache = &mut shelf.memory;
        // SAFETY: the kernels were loaded with the config's sizes, and `set_step` has found each row's pages on the shelf. The engine
        // gives each sequence its own pages, and each position one row.
        unsafe {
            loaded.store(
                stream,
                &mut qkv,
                &mut *cache,
                table,
                frequencies,
                layer,
                layers,
            )?;
            loaded.attend(stream, &qkv, &*cache, table, layer, layers)
        }
    }

    pub fn gate(&self, gate_and_up: &Buffer<f32>) -> Result<Buffer<T>> {
        self.loaded
            .gate(&self.stream, gate_and_up, self.intermediate)
    }

    pub fn choose(&self, tokens: ViewMut<'_, u32>, logits: &Buffer<f32>) -> Result<()> {
        let logits = logits.slice(..tokens.len() * self.config.vocabulary)?;
        self.loaded.choose(&self.stream, tokens, logits)
    }
}
