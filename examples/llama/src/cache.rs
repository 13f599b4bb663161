//! The cache of keys and values: pages that grow on demand, and swap to the host.

use anyhow::{Result, ensure};
use cuspan_core::{GrowableBuffer, PinnedBuffer, Stream};
use cuspan_p2p::{Piece, copy_batch};

use crate::config::Config;
use crate::kernels::PAGE;
use crate::weights::Number;

const MOST_PAGES: usize = 1 << 24;

/// One GPU's part of every page.
pub struct Shelf<T> {
    /// It never moves, so graphs go on working as it grows.
    pub memory: GrowableBuffer<T>,
    pub layers: u32,
    page_len: usize,
    /// Swaps run here, beside whatever does not touch the shelf.
    stream: Stream,
}

impl<T: Number> Shelf<T> {
    pub fn pages(&self) -> usize {
        self.memory.len() / self.page_len
    }

    /// One copy for each page, between its place here and its place in a list.
    fn pieces(&self, pages: &[u32], piece: impl Fn(usize, usize) -> [usize; 2]) -> Vec<Piece> {
        let places = pages
            .iter()
            .enumerate()
            .map(|(listed, page)| piece(listed, *page as usize));
        places
            .map(|[to, from]| Piece::new(to * self.page_len, from * self.page_len, self.page_len))
            .collect()
    }
}

/// A sequence's pages, on the host: a buffer for each shelf.
pub struct Swapped<T>(Vec<PinnedBuffer<T>>);

pub struct Cache<T> {
    pub shelves: Vec<Shelf<T>>,
    pub most_pages: usize,
    free: Vec<u32>,
}

impl<T: Number> Cache<T> {
    /// It takes only address space so far.
    pub fn new(most_tokens: usize) -> Result<Self> {
        let most_pages: usize = most_tokens.div_ceil(PAGE);
        ensure!(
            (1..=MOST_PAGES).contains(&most_pages),
            "the cache holds 1 to {} tokens, not {most_tokens}",
            MOST_PAGES * PAGE
        );
        Ok(Self {
            shelves: Vec::new(),
            most_pages,
            free: Vec::new(),
        })
    }

    pub fn add_shelf(&mut self, layers: usize, config: &Config, stream: Stream) -> Result<()> {
        let page_len: usize = layers * PAGE * 2 * config.key_len();
        let memory =
            GrowableBuffer::reserve(stream.device(), self.most_pages.saturating_mul(page_len))?;
        memory.set_name("keys and values");
        self.shelves.push(Shelf {
            memory,
            layers: layers.try_into()?,
            page_len,
            stream,
        });
        Ok(())
    }

    /// How many pages can be taken.
    pub fn available(&self) -> usize {
        self.free.len() + self.most_pages - self.shelves[0].pages()
    }

    pub fn take(&mut self, count: usize) -> Result<Vec<u32>> {
        let (before, missing) = (
            self.shelves[0].pages(),
            count.saturating_sub(self.free.len()),
        );
        for shelf in self.shelves.iter_mut().filter(|_| missing > 0) {
            shelf
                .memory
                .grow((before + missing) * shelf.page_len, &shelf.stream)?;
        }
        self.free.extend(before as u32..(before + missing) as u32);
        Ok(self.free.split_off(self.free.len() - count))
    }

    pub fn give_back(&mut self, pages: Vec<u32>) {
        self.free.extend(pages);
    }

    /// The pages can be taken again at once: whatever writes them next waits for these copies.
    pub fn swap_out(&mut self, pages: Vec<u32>) -> Result<Swapped<T>> {
        let copy = |shelf: &Shelf<T>| {
            let mut host = shelf
                .stream
                .device()
                .pinned_pool()
                .zeros(pages.len() * shelf.page_len)?;
            copy_batch(
                &mut [&mut host],
                &[&shelf.memory],
                &shelf.pieces(&pages, |listed, page| [listed, page]),
                &shelf.stream,
            )?;
            Ok(host)
        };
        let swapped = Swapped(self.shelves.iter().map(copy).collect::<Result<_>>()?);
        self.give_back(pages);
        Ok(swapped)
    }

    pub fn swap_in(&mut self, swapped: Swapped<T>) -> Result<Vec<u32>> {
        let pages: Vec<u32> = self.take(swapped.0[0].len() / self.shelves[0].page_len)?;
        for (shelf, host) in self.shelves.iter_mut().zip(swapped.0) {
            let pieces: Vec<Piece> = shelf.pieces(&pages, |listed, page| [page, listed]);
            copy_batch(&mut [&mut shelf.memory], &[host], &pieces, &shelf.stream)?;
        }
        Ok(pages)
    }
}
