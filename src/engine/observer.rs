//! The caller's view of a run.

/// Follows the work of an [`Engine`](crate::Engine), and may cancel it. Its methods may be called from any thread.
pub trait Observer: Send + Sync {
    /// A stage has begun.
    fn begin(&self, _stage: &str) {}

    /// The stage has done `done` of its `total` steps.
    fn advance(&self, _done: usize, _total: usize) {}

    /// The stage has ended, whether or not it succeeded.
    fn end(&self) {}

    /// There is something that the user should know, such as which device was chosen.
    fn note(&self, _message: &str) {}

    /// The engine asks this before each stage and after each of its steps. Once it is true, the call that is running
    /// returns [`Error::Cancelled`](crate::Error::Cancelled).
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// This observer ignores everything.
impl Observer for () {}
