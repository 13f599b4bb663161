//! Running host code in stream order.

use crate::error::Result;
use crate::runtime::Stream;

impl Stream {
    /// Runs `callback` on a thread of the driver's once the queued work is complete, and holds back the
    /// stream's later work until it returns. After a fault it runs too, and gets the error.
    ///
    /// It may drop anything, and a panic in it is caught. Any other use of cuspan in it is an error. The driver
    /// runs callbacks one at a time, so one that blocks holds up the others, and may hold up futures.
    ///
    /// # Errors
    /// In a capture, since the closure can run only once.
    pub fn add_callback(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        self.queue_callback(true, Box::new(callback))
    }
}
