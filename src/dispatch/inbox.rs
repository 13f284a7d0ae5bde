use crate::sync::{AtomicBool, Ordering, Receiver, Sender, unbounded};

/// The sending side of one lane's mail, with the flag that wakes its reader once per busy spell.
///
/// It has no bound: two lanes that wait for room in each other's inbox would deadlock.
pub(crate) struct Inbox<M> {
    sender: Sender<M>,
    /// Set from when a sender undertakes to wake the reader until the reader rests.
    awake: AtomicBool,
}

impl<M> Inbox<M> {
    /// Dropping the receiver drops the mail that is left, and all that is sent later.
    pub(crate) fn new() -> (Self, Receiver<M>) {
        let (sender, receiver) = unbounded();
        (Self { sender, awake: AtomicBool::new(false) }, receiver)
    }

    /// Returns whether the caller must wake the reader.
    #[must_use]
    pub(crate) fn push(&self, mail: M) -> bool {
        self.sender.send(mail).is_ok() && self.rouse()
    }

    /// Ends the reader's turn. Returns whether it must take another without being woken.
    #[must_use]
    pub(crate) fn rest(&self, receiver: &Receiver<M>) -> bool {
        // The flag falls before the last look, so mail that the look misses finds it down. A swap,
        // unlike a store, also makes visible the mail of every sender that found it up.
        self.awake.swap(false, Ordering::AcqRel);
        !receiver.is_empty() && self.rouse()
    }

    fn rouse(&self) -> bool {
        !self.awake.swap(true, Ordering::AcqRel)
    }
}
