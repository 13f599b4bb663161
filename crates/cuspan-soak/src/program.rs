//! Random work that can run eagerly or in a graph, and what it does to the model.

use fastrand::Rng;

pub const REGISTERS: usize = 6;
/// The pages of the growable buffer that always exist.
pub const FIXED_PAGES: usize = 4;
pub const HOST_SLOTS: usize = 4;
pub const CONDITIONS: usize = 2;
pub const STREAMS: usize = 3;
/// The side of the square matrices of a product.
pub const SIDE: usize = 16;

/// The contents `start + slope * i` of a buffer, in wrapping arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub start: u32,
    pub slope: u32,
}

impl Line {
    pub fn flat(start: u32) -> Self {
        Self { start, slope: 0 }
    }

    /// What the kernel `mix` makes of it.
    pub fn mixed(self, add: u32) -> Self {
        Self {
            start: self.start.wrapping_mul(3).wrapping_add(add),
            slope: self.slope.wrapping_mul(3).wrapping_add(1),
        }
    }

    pub fn at(self, index: usize) -> u32 {
        self.start
            .wrapping_add(self.slope.wrapping_mul(index as u32))
    }
}

/// One piece of work, and the stream that it is queued on.
#[derive(Clone, Debug)]
pub struct Step {
    pub stream: usize,
    pub work: Work,
}

#[derive(Clone, Debug)]
pub enum Work {
    /// Mixes a register into a temporary, and that into a register, which may be the same.
    Mix {
        to: usize,
        from: usize,
        add: u32,
    },
    Fill {
        register: usize,
        value: u32,
    },
    Store {
        page: usize,
        register: usize,
    },
    Load {
        register: usize,
        page: usize,
    },
    SwapOut {
        slot: usize,
        page: usize,
    },
    SwapIn {
        page: usize,
        slot: usize,
    },
    /// Multiplies a matrix of ones by a matrix of `factor`.
    Product {
        factor: u8,
    },
    If {
        condition: usize,
        body: Vec<Step>,
    },
    Loop {
        rounds: u32,
        body: Vec<Step>,
    },
}

/// Up to `most` steps, with conditionals nested up to `depth` deep.
pub fn random_steps(rng: &mut Rng, most: usize, depth: usize) -> Vec<Step> {
    let count = rng.usize(1..=most);
    (0..count).map(|_| random_step(rng, depth)).collect()
}

fn random_step(rng: &mut Rng, depth: usize) -> Step {
    let register = rng.usize(..REGISTERS);
    let page = rng.usize(..FIXED_PAGES);
    let slot = rng.usize(..HOST_SLOTS);
    let kinds = if depth > 0 { 12 } else { 9 };
    let work = match rng.usize(..kinds) {
        0..=2 => Work::Mix {
            to: register,
            from: rng.usize(..REGISTERS),
            add: rng.u32(..),
        },
        3 => Work::Fill {
            register,
            value: rng.u32(..),
        },
        4 => Work::Store { page, register },
        5 => Work::Load { register, page },
        6 => Work::SwapOut { slot, page },
        7 => Work::SwapIn { page, slot },
        8 => Work::Product { factor: rng.u8(..) },
        9 | 10 => Work::If {
            condition: rng.usize(..CONDITIONS),
            body: random_steps(rng, 4, depth - 1),
        },
        _ => Work::Loop {
            rounds: rng.u32(..4),
            body: random_steps(rng, 4, depth - 1),
        },
    };
    Step {
        stream: rng.usize(..STREAMS),
        work,
    }
}

/// What one worker's buffers should hold.
#[derive(Debug, Default)]
pub struct Model {
    pub registers: [Line; REGISTERS],
    pub pages: Vec<Line>,
    pub slots: [Line; HOST_SLOTS],
    pub conditions: [bool; CONDITIONS],
    pub product: f32,
}

impl Model {
    pub fn run(&mut self, steps: &[Step]) {
        for step in steps {
            match step.work {
                Work::Mix { to, from, add } => {
                    self.registers[to] = self.registers[from].mixed(add).mixed(0);
                }
                Work::Fill { register, value } => self.registers[register] = Line::flat(value),
                Work::Store { page, register } => self.pages[page] = self.registers[register],
                Work::Load { register, page } => self.registers[register] = self.pages[page],
                Work::SwapOut { slot, page } => self.slots[slot] = self.pages[page],
                Work::SwapIn { page, slot } => self.pages[page] = self.slots[slot],
                Work::Product { factor } => self.product = f32::from(factor) * SIDE as f32,
                Work::If {
                    condition,
                    ref body,
                } => {
                    if self.conditions[condition] {
                        self.run(body);
                    }
                }
                Work::Loop { rounds, ref body } => {
                    for _ in 0..rounds {
                        self.run(body);
                    }
                }
            }
        }
    }
}
