//! `cuspan bandwidth`: `measure` fills a report, and `show` lays it out.

mod measure;
mod report;
mod show;

pub use measure::measure;
pub use show::HeatMap;
