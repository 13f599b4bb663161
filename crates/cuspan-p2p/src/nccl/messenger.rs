//! Telling the other processes that a communicator is about to be aborted.
//!
//! The kernel of an aborted rank stops waiting for data, but goes on sending. Another rank takes
//! those stale bytes for the real ones, and its call ends without an error. The
//! [hash](super::exchange) does not show that, since NCCL may have sent it earlier on another channel.
//!
//! So each process listens on a TCP port, which the ranks gather as they join, and an abort goes like this:
//!
//! 1. The process sends its reason to all others.
//! 2. From then on, no call of theirs counts as complete, since every wait [checks](Channel::check) the port.
//! 3. Each of them marks its pending work as failed, and [answers](Channel::answer) by closing the connection.
//! 4. The process calls `ncclCommAbort` once all have answered, or after a short time. By then the
//!    [lease](super::lease) of a process that has not answered has lapsed.
//!
//! A communicator shares its messenger with all that are split from it. Each has a [`Channel`].

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::{Arc, Once};
use std::thread;
use std::time::{Duration, Instant};

use cuspan_core::{Error, ErrorKind, Result, interop};
use parking_lot::Mutex;

use super::contact::Contact;
use super::message::Message;

/// How long an abort waits for a process that does not answer: ten of a watchdog's longest ticks.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);
/// A connection that has sent no whole message for this long is not from a rank.
const STRANGER_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Messenger {
    listener: TcpListener,
    address: SocketAddr,
    token: u64,
    /// The other processes. It is empty until the ranks have gathered their contacts.
    others: Mutex<BTreeSet<Contact>>,
    inbox: Mutex<Inbox>,
}

#[derive(Default)]
struct Inbox {
    /// Connections whose message has yet to arrive, each with the time when it was accepted.
    silent: Vec<(TcpStream, Instant)>,
    /// The first reason for each key. It may come before this process has the key's channel.
    reasons: BTreeMap<u64, String>,
    /// For the key of each channel here, the connections that wait for its answer.
    unanswered: BTreeMap<u64, Vec<TcpStream>>,
}

/// One communicator's use of a messenger.
pub(super) struct Channel {
    messenger: Arc<Messenger>,
    key: u64,
    patience: Duration,
    told: Once,
}

impl Messenger {
    /// Listens on the interface by which this host reaches `meeting_point`, as NCCL's own sockets do.
    pub(super) fn open(meeting_point: SocketAddr) -> Result<Arc<Self>> {
        Self::listen(meeting_point).map(Arc::new).map_err(|cause| {
            let message = format!(
                "cannot open the port by which ranks learn of an abort, on the interface that reaches {}: {cause}",
                meeting_point.ip()
            );
            interop::error(ErrorKind::Io, message)
        })
    }

    fn listen(meeting_point: SocketAddr) -> io::Result<Self> {
        // Connecting a UDP socket sends nothing. It only has the system choose the local address.
        let probe = match meeting_point {
            SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?,
            SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0))?,
        };
        probe.connect(meeting_point)?;
        let mut any_port = probe.local_addr()?;
        any_port.set_port(0);

        let listener = TcpListener::bind(any_port)?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            address: listener.local_addr()?,
            listener,
            token: getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?,
            others: Mutex::default(),
            inbox: Mutex::default(),
        })
    }

    pub(super) fn contact(&self) -> Contact {
        Contact {
            ip: self.address.ip(),
            port: self.address.port(),
            token: self.token,
        }
    }

    /// Notes a rank's process, unless that is this one.
    pub(super) fn add_contact(&self, contact: Contact) {
        if contact.token != self.token {
            self.others.lock().insert(contact);
        }
    }

    /// Checks that the next process in the order of their addresses can be reached, as a firewall may prevent.
    pub(super) fn check_next_is_reachable(&self, timeout: Duration) -> Result<()> {
        let others = self.others.lock().clone();
        let Some(next) = others.range(self.contact()..).next().or(others.first()) else {
            return Ok(());
        };
        next.connect(self.address, timeout).map(drop).map_err(|cause| {
            let message = format!(
                "cannot reach {}, the port by which another rank would learn of an abort: {cause}",
                SocketAddr::new(next.ip, next.port)
            );
            interop::error(ErrorKind::Io, message)
        })
    }

    /// `key` must be the same in every process.
    pub(super) fn channel(self: &Arc<Self>, key: u64) -> Channel {
        self.inbox.lock().unanswered.insert(key, Vec::new());
        Channel {
            messenger: self.clone(),
            key,
            patience: PATIENCE,
            told: Once::new(),
        }
    }

    /// Takes in what has arrived, without waiting.
    fn receive(&self, inbox: &mut Inbox) -> io::Result<()> {
        loop {
            match self.listener.accept() {
                Ok((connection, _)) => {
                    connection.set_nonblocking(true)?;
                    inbox.silent.push((connection, Instant::now()));
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => return Err(error),
            }
        }
        for (connection, since) in std::mem::take(&mut inbox.silent) {
            let mut bytes = [0; Message::BYTES];
            let is_open = match connection.peek(&mut bytes) {
                Ok(Message::BYTES) => {
                    if let Some(message) = Message::from_bytes(&bytes, self.token) {
                        inbox.add(message, connection);
                    }
                    continue;
                }
                Ok(len) => len > 0,
                Err(error) => error.kind() == io::ErrorKind::WouldBlock,
            };
            if is_open && since.elapsed() < STRANGER_AFTER {
                inbox.silent.push((connection, since));
            }
        }
        Ok(())
    }
}

impl Inbox {
    fn add(&mut self, message: Message, connection: TcpStream) {
        self.reasons.entry(message.key).or_insert(message.reason);
        // With no rank of that communicator here there is nothing to mark, so the connection is closed at once.
        if let Some(unanswered) = self.unanswered.get_mut(&message.key) {
            unanswered.push(connection);
        }
    }
}

impl Channel {
    /// Returns an error once another process has said that it aborts. This does not wait.
    pub(super) fn check(&self) -> Result<()> {
        let mut inbox = self.messenger.inbox.lock();
        let received = self.messenger.receive(&mut inbox);
        let message = match (inbox.reasons.get(&self.key), received) {
            (None, Ok(())) => return Ok(()),
            (Some(reason), _) => format!("another process has aborted the communicator: {reason}"),
            (None, Err(cause)) => {
                format!("cannot tell whether another process has aborted: {cause}")
            }
        };
        Err(interop::error(ErrorKind::Collective, message))
    }

    /// Lets the processes that have asked so far abort. This one's work must be marked as failed.
    pub(super) fn answer(&self) {
        let mut inbox = self.messenger.inbox.lock();
        // A process whose connection cannot be accepted aborts once its patience has run out.
        let _ = self.messenger.receive(&mut inbox);
        inbox.unanswered.insert(self.key, Vec::new());
    }

    /// Returns once the other processes have answered, or time is up. Only the first call sends
    /// anything, and later ones wait for the first.
    pub(super) fn tell(&self, reason: &Error) {
        self.told.call_once(|| {
            let message = Message {
                key: self.key,
                reason: reason.to_string(),
            };
            let others = self.messenger.others.lock().clone();
            // A thread each, so that a host which is down delays no other's message.
            thread::scope(|scope| {
                for other in others {
                    let message = &message;
                    let tell = move || {
                        if let Err(cause) = other.tell(message, self.messenger.address, self.patience) {
                            tracing::warn!(%cause, ip = %other.ip, "a process has not answered the news of an abort");
                        }
                    };
                    if thread::Builder::new().spawn_scoped(scope, tell).is_err() {
                        tell();
                    }
                }
            });
        });
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.messenger.inbox.lock().unanswered.remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const LONG: Duration = Duration::from_secs(600);

    fn pair() -> [Arc<Messenger>; 2] {
        let open = || Messenger::open((Ipv4Addr::LOCALHOST, 1).into()).unwrap();
        let pair = [open(), open()];
        for one in &pair {
            for other in &pair {
                one.add_contact(other.contact());
            }
        }
        pair
    }

    fn patient_channel(messenger: &Arc<Messenger>, key: u64) -> Channel {
        let mut channel = messenger.channel(key);
        channel.patience = LONG;
        channel
    }

    fn reason(text: &str) -> Error {
        interop::error(ErrorKind::Timeout, text)
    }

    #[test]
    fn an_abort_waits_until_the_other_process_has_answered() {
        let [one, two] = pair();
        let teller = patient_channel(&one, 5);
        let told = two.channel(5);
        let sibling = two.channel(6);
        thread::scope(|scope| {
            let telling = scope.spawn(|| teller.tell(&reason("too late")));
            while told.check().is_ok() {
                thread::yield_now();
            }
            sibling.answer();
            thread::sleep(Duration::from_millis(50));
            assert!(!telling.is_finished());
            told.answer();
        });
        let error = told.check().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Collective);
        assert!(error.to_string().ends_with(": too late"), "{error}");
        sibling.check().unwrap();
        teller.check().unwrap();
    }

    #[test]
    fn a_process_without_that_communicator_answers_at_once_and_keeps_the_reason() {
        let [one, two] = pair();
        let teller = patient_channel(&one, 5);
        let sibling = two.channel(6);
        thread::scope(|scope| {
            let telling = scope.spawn(|| teller.tell(&reason("early")));
            while !telling.is_finished() {
                sibling.check().unwrap();
            }
        });
        assert!(two.channel(5).check().is_err());
    }

    #[test]
    fn a_stopped_process_delays_an_abort_only_briefly_and_finds_the_reason_later() {
        let [one, two] = pair();
        let stopped = two.channel(5);
        one.channel(5).tell(&reason(&"é".repeat(1000)));
        assert!(stopped.check().unwrap_err().to_string().ends_with("éé"));
    }

    #[test]
    fn an_abort_does_not_wait_for_a_process_that_has_ended() {
        let [one, two] = pair();
        drop(two);
        let start = Instant::now();
        one.check_next_is_reachable(LONG).unwrap();
        patient_channel(&one, 5).tell(&reason("alone"));
        assert!(start.elapsed() < LONG);
    }

    #[test]
    fn connections_from_strangers_fail_nothing() {
        let [one, _] = pair();
        let channel = one.channel(0);
        let mut strangers = Vec::new();
        for len in [0, 3, Message::BYTES, 5000] {
            let mut stranger = TcpStream::connect(one.address).unwrap();
            stranger.write_all(&vec![0; len]).unwrap();
            strangers.push(stranger);
            channel.check().unwrap();
        }
        thread::sleep(Duration::from_millis(20));
        channel.check().unwrap();
    }
}
