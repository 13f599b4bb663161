//! The least that an executor can be.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// A waker, and where each of its wakes arrives.
pub fn bell() -> (Waker, mpsc::Receiver<()>) {
    let (sender, rings) = mpsc::channel();
    (Arc::new(Bell(sender)).into(), rings)
}

/// Polls a future once, and again after each wake.
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let (mut future, (waker, rings)) = (pin!(future.into_future()), bell());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => rings.recv().expect("the waker is alive"),
        }
    }
}
