//! A team's collectives as operations of the random programs.

use cuspan_core::{Buffer, Result, Stream, ViewMut};
use cuspan_p2p::Team;

use super::memory::Target;
use super::operations::Step;
use crate::team::model::{Collective, REDUCTIONS};

impl Step<'_> {
    /// Makes a team with a rank for each target, and has it work on a part of each.
    pub(super) fn collective(&mut self, targets: &mut [Target<'_>]) -> Result<()> {
        let size = targets.len();
        let mut streams: Vec<Stream> = Vec::new();
        for target in &*targets {
            streams.push(self.stream_on(target.view.device())?);
        }
        let mut team = Team::new(&streams)?;
        if self.rng.one_in(4) {
            team = team.always_staged();
        }
        let all = Collective::all(*self.rng.pick(&REDUCTIONS), self.rng.below(size));
        let collective = *self.rng.pick(&all);
        let shortest = targets.iter().map(|it| it.model.len()).min().unwrap();
        let len = self.rng.up_to(shortest / size) * size;

        let mut views: Vec<ViewMut<'_, u8>> = Vec::new();
        let mut models: Vec<&mut [u8]> = Vec::new();
        for target in targets {
            let place = self.rng.place(len, target.model.len());
            let Target { view, model } = target.part(place)?;
            views.push(view);
            models.push(model);
        }
        if self.rng.one_in(2) {
            collective.run_in_place(&team, &mut views)?;
        } else {
            let mut copies: Vec<Buffer<u8>> = Vec::new();
            for (stream, view) in streams.iter().zip(&views) {
                copies.push(stream.duplicate(view)?);
            }
            collective.run_from(&team, &mut views, &copies)?;
        }

        let before: Vec<Vec<u8>> = models.iter().map(|model| model.to_vec()).collect();
        for (model, after) in models.into_iter().zip(collective.on_the_host(&before)) {
            model.copy_from_slice(&after);
        }
        Ok(())
    }
}
