//! Running asynchronous requests for callers who wait.

use std::io;
use std::sync::mpsc::channel;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// A thread that runs requests until this is dropped.
///
/// The caller's thread never enters the runtime, so it may be one of another runtime's.
pub struct Reactor {
    runtime: Handle,
    _is_needed: oneshot::Sender<()>,
}

impl Reactor {
    pub fn start() -> io::Result<Self> {
        let (is_needed, until_dropped) = oneshot::channel();
        let (sender, receiver) = channel();
        let serve = move || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = sender.send(Ok(runtime.handle().clone()));
                let _ = runtime.block_on(until_dropped);
            }
            Err(error) => drop(sender.send(Err(error))),
        };
        std::thread::Builder::new().name("h5frames-network".into()).spawn(serve)?;
        let runtime = receiver.recv().map_err(io::Error::other)??;
        Ok(Self { runtime, _is_needed: is_needed })
    }

    pub fn wait_for<T: Send + 'static>(
        &self,
        request: impl Future<Output = io::Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        let (sender, receiver) = channel();
        self.runtime.spawn(async move { drop(sender.send(request.await)) });
        receiver.recv().map_err(|_| io::Error::other("the client for URLs has failed"))?
    }
}
