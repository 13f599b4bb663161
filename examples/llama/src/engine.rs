//! Serving requests together: each step computes the next tokens of as many as fit, the oldest first.

use std::mem;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use cuspan_core::half::{bf16, f16};
use cuspan_core::{Context, ProfileRange};
use safetensors::Dtype;

use crate::cache::{Cache, Swapped};
use crate::config::Config;
use crate::kernels::{MOST_ROWS, PAGE, Row, Step};
use crate::model::Model;
use crate::weights::{Checkpoint, EMBEDDING, Number};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub has_graphs: bool,
    pub is_tensor_parallel: bool,
    pub cache_tokens: usize,
}

pub struct Request {
    pub prompt: Vec<u32>,
    pub most_tokens: usize,
    pub wants_logits: bool,
}

/// One token of an answer.
pub struct Reply {
    pub token: u32,
    /// Empty unless they are wanted.
    pub logits: Vec<f32>,
    pub time: Instant,
}

#[derive(Default)]
pub struct Statistics {
    pub steps: usize,
    pub graphs: u64,
    pub swaps: usize,
}

type Job = (Request, Sender<Reply>);

/// A thread that serves one model. Any thread can give it requests.
pub struct Engine {
    jobs: Sender<Job>,
    thread: JoinHandle<Result<Statistics>>,
    vocabulary: usize,
    cache_tokens: usize,
}

impl Engine {
    pub fn start(folder: &Path, gpus: &[Context], settings: Settings) -> Result<Self> {
        let (config, checkpoint) = (Config::read(folder)?, Checkpoint::open(folder)?);
        match checkpoint.find(EMBEDDING)?.dtype {
            Dtype::BF16 => Self::start_in::<bf16>(&checkpoint, config, gpus, settings),
            Dtype::F16 => Self::start_in::<f16>(&checkpoint, config, gpus, settings),
            Dtype::F32 => Self::start_in::<f32>(&checkpoint, config, gpus, settings),
            other => bail!("the weights are {other:?}, not BF16, F16 or F32"),
        }
    }

    fn start_in<T: Number>(
        checkpoint: &Checkpoint,
        config: Config,
        gpus: &[Context],
        settings: Settings,
    ) -> Result<Self> {
        let Settings {
            has_graphs,
            is_tensor_parallel,
            cache_tokens,
        } = settings;
        let cache = Cache::new(cache_tokens)?;
        let model = Model::<T>::load(checkpoint, &config, gpus, is_tensor_parallel, cache)?;
        let vocabulary = config.vocabulary;
        let (sequences, statistics) = Default::default();
        let server = Server {
            model,
            config,
            has_graphs,
            sequences,
            statistics,
        };
        let (jobs, arrivals) = mpsc::channel::<Job>();
        Ok(Self {
            jobs,
            thread: thread::spawn(move || server.serve(&arrivals)),
            vocabulary,
            cache_tokens,
        })
    }

    /// The tokens arrive as they are made. Dropping the receiver ends the request. If the engine fails, they stop, and `stop` says why.
    pub fn submit(&self, request: Request) -> Result<Receiver<Reply>> {
        let (len, room) = (
            request.prompt.len().saturating_add(request.most_tokens),
            self.cache_tokens,
        );
        ensure!(!request.prompt.is_empty(), "the prompt has no tokens");
        ensure!(
            request
                .prompt
                .iter()
                .all(|token| (*token as usize) < self.vocabulary),
            "the prompt has a token that the model lacks"
        );
        ensure!(
            len <= room,
            "the prompt and its continuation have {len} tokens, and the cache holds {room}"
        );
        let (replies, receiver) = mpsc::channel::<Reply>();
        if request.most_tokens > 0 {
            let _ = self.jobs.send((request, replies));
        }
        Ok(receiver)
    }

    /// Waits for the requests that it has.
    pub fn stop(self) -> Result<Statistics> {
        drop(self.jobs);
        self.thread
            .join()
            .map_err(|_| anyhow!("the engine has panicked"))?
    }
}

/// A request that is being served. Its prompt grows by the tokens that are made.
struct Sequence<T> {
    request: Request,
    replies: Sender<Reply>,
    /// How many of its tokens have their keys and values in its pages.
    cached: usize,
    pages: Vec<u32>,
    swapped: Option<Swapped<T>>,
}

struct Server<T> {
    model: Model<T>,
    config: Config,
    has_graphs: bool,
    /// The oldest comes first.
    sequences: Vec<Sequence<T>>,
    statistics: Statistics,
}

impl<T: Number> Server<T> {
    fn serve(mut self, arrivals: &Receiver<Job>) -> Result<Statistics> {
        loop {
            let awaited: Option<Job> = self
                .sequences
                .is_empty()
                .then(|| arrivals.recv().ok())
                .flatten();
            let new = |(request, replies): Job| Sequence {
                request,
                replies,
                cached: 0,
                pages: Vec::new(),
                swapped: None,
            };
            self.sequences
                .extend(awaited.into_iter().chain(arrivals.try_iter()).map(new));
            if self.sequences.is_empty() {
                return Ok(Statistics {
                    graphs: self.model.stream().graphed_stats().builds,
                    ..self.statistics
                });
            }
            let _range = ProfileRange::new("step");
            let (step, due) = self.plan()?;
            self.run(&step)?;
            self.answer(step.rows.len(), &due)?;
        }
    }

    /// Gives the next step, and each sequence that it makes a token for, with its row.
    fn plan(&mut self) -> Result<(Step, Vec<(usize, usize)>)> {
        let (mut step, mut due): (Step, Vec<(usize, usize)>) = Default::default();
        for index in 0..self.sequences.len() {
            let (start, len) = (
                self.sequences[index].cached,
                self.sequences[index].request.prompt.len(),
            );
            let end: usize = len.min(start + MOST_ROWS - step.rows.len());
            if end == start || !self.make_room(index, end.div_ceil(PAGE))? {
                break;
            }
            let (sequence, first_page) = (&mut self.sequences[index], step.pages.len());
            step.rows.extend((start..end).map(|position| Row {
                token: sequence.request.prompt[position],
                position,
                first_page,
            }));
            step.pages.extend(&sequence.pages);
            sequence.cached = end;
            due.extend((end == len).then_some((index, step.rows.len() - 1)));
        }
        Ok((step, due))
    }

    /// Gets a sequence this many pages on the GPUs, swapping the youngest out if it must. `false` means that older ones have them.
    fn make_room(&mut self, index: usize, pages: usize) -> Result<bool> {
        let cache: &mut Cache<T> = &mut self.model.cache;
        let [sequence, younger @ ..] = &mut self.sequences[index..] else {
            return Ok(false);
        };
        while cache.available() < pages - sequence.pages.len() {
            let Some(victim) = younger.iter_mut().rfind(|other| !other.pages.is_empty()) else {
                return Ok(false);
            };
            victim.swapped = Some(cache.swap_out(mem::take(&mut victim.pages))?);
            self.statistics.swaps += 1;
        }
        if let Some(swapped) = sequence.swapped.take() {
            sequence.pages = cache.swap_in(swapped)?;
        }
        sequence
            .pages
            .extend(cache.take(pages - sequence.pages.len())?);
        Ok(true)
    }

    fn run(&mut self, step: &Step) -> Result<()> {
        self.statistics.steps += 1;
        self.model.set_step(step)?;
        if !self.has_graphs {
            return Ok(self.model.forward(step.rows.len())?);
        }
        let stream = self.model.stream().clone();
        Ok(stream.graphed(|| self.model.forward(step.rows.len()))?)
    }

    /// Sends the step's tokens, and ends the sequences that are complete.
    fn answer(&mut self, rows: usize, due: &[(usize, usize)]) -> Result<()> {
        let chosen: Vec<u32> = self
            .model
            .stream()
            .download(&self.model.chosen.slice(..rows)?)?;
        for &(index, row) in due.iter().rev() {
            let (
                Sequence {
                    request, replies, ..
                },
                token,
            ) = (&mut self.sequences[index], chosen[row]);
            let len: usize = if request.wants_logits {
                self.config.vocabulary
            } else {
                0
            };
            let logits: Vec<f32> = self
                .model
                .stream()
                .download(&self.model.logits.slice(row * len..(row + 1) * len)?)?;
            let is_heard: bool = replies
                .send(Reply {
                    token,
                    logits,
                    time: Instant::now(),
                })
                .is_ok();
            request.prompt.push(token);
            request.most_tokens -= 1;
            if !is_heard || request.most_tokens == 0 || self.config.end_tokens.contains(&token) {
                self.model
                    .cache
                    .give_back(self.sequences.remove(index).pages);
            }
        }
        Ok(())
    }
}
