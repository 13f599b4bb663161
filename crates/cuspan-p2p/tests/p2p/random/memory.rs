//! GPU memory, each range together with the bytes that the model has for it.

use std::ops::Range;

use cuspan_core::{AsView, AsViewMut, Buffer, GrowableBuffer, Result, View, ViewMut};

pub struct Owned {
    pub buffer: Storage,
    pub model: Vec<u8>,
}

pub enum Storage {
    Fixed(Buffer<u8>),
    Growable(GrowableBuffer<u8>),
}

pub struct Target<'a> {
    pub view: ViewMut<'a, u8>,
    pub model: &'a mut [u8],
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub view: View<'a, u8>,
    pub model: &'a [u8],
}

impl Owned {
    pub fn source(&self) -> Source<'_> {
        let view = match &self.buffer {
            Storage::Fixed(buffer) => buffer.as_view(),
            Storage::Growable(buffer) => buffer.as_view(),
        };
        Source {
            view,
            model: &self.model,
        }
    }

    pub fn split(&mut self, middle: usize) -> Result<[Target<'_>; 2]> {
        let view = match &mut self.buffer {
            Storage::Fixed(buffer) => buffer.as_view_mut(),
            Storage::Growable(buffer) => buffer.as_view_mut(),
        };
        Ok(halves(
            view.into_split_at(middle)?,
            self.model.split_at_mut(middle),
        ))
    }
}

fn halves<'a>(
    views: (ViewMut<'a, u8>, ViewMut<'a, u8>),
    models: (&'a mut [u8], &'a mut [u8]),
) -> [Target<'a>; 2] {
    [
        Target {
            view: views.0,
            model: models.0,
        },
        Target {
            view: views.1,
            model: models.1,
        },
    ]
}

impl Target<'_> {
    pub fn source(&self) -> Source<'_> {
        Source {
            view: self.view.as_view(),
            model: self.model,
        }
    }

    pub fn split(&mut self, middle: usize) -> Result<[Target<'_>; 2]> {
        Ok(halves(
            self.view.split_at_mut(middle)?,
            self.model.split_at_mut(middle),
        ))
    }

    pub fn part(&mut self, range: Range<usize>) -> Result<Target<'_>> {
        Ok(Target {
            view: self.view.slice_mut(range.clone())?,
            model: &mut self.model[range],
        })
    }
}

impl Source<'_> {
    pub fn part(self, range: Range<usize>) -> Result<Self> {
        Ok(Self {
            view: self.view.slice(range.clone())?,
            model: &self.model[range],
        })
    }
}
