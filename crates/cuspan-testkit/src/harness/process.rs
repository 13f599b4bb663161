//! A worker process, as its supervisor sees it: test names go in, and output and verdicts come back.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use tempfile::TempDir;

use super::Verdict;
use super::worker::{MARK, REPORTS};

/// How often a silent worker is checked for having ended.
const POLL: Duration = Duration::from_millis(5);
/// How long the output of an ended worker may take. Its children can hold the pipe open for longer.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub(super) struct Worker {
    child: Child,
    lines: Receiver<String>,
    output: String,
    echo: bool,
    /// Holds the simulator's reports and the kernel cache, which keeps tests out of the user's own.
    folder: TempDir,
}

enum Event {
    Verdict(Verdict),
    Ended(ExitStatus),
    TimedOut,
}

impl Worker {
    pub(super) fn start(mut command: Command, echo: bool) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("cuspan-test-").tempdir()?;
        let reports = folder.path().join("reports");
        fs::create_dir(&reports)?;
        let defaults = [
            ("CUSPAN_SIM_REPORT", reports.join("worker")),
            ("CUSPAN_CACHE_DIR", folder.path().join("cache")),
            (REPORTS, reports),
        ];
        for (key, path) in defaults {
            if command.get_envs().all(|(set, _)| set != key) {
                command.env(key, path);
            }
        }
        let (reader, writer) = io::pipe()?;
        let child = command
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Ok(Self {
            child,
            lines,
            output: String::new(),
            echo,
            folder,
        })
    }

    /// The folder with one file of findings for each process of the test.
    pub(super) fn reports(&self) -> PathBuf {
        self.folder.path().join("reports")
    }

    pub(super) fn take_output(&mut self) -> String {
        mem::take(&mut self.output)
    }

    pub(super) fn run(&mut self, test: &str, limit: Duration) -> Verdict {
        // A worker that cannot be written to has ended, which the wait reports.
        let _ = self
            .child
            .stdin
            .as_mut()
            .map(|input| writeln!(input, "{test}"));
        match self.wait(limit) {
            Event::Verdict(verdict) => verdict,
            Event::Ended(status) => {
                Verdict::Failed(format!("the process ended during the test ({status})"))
            }
            Event::TimedOut => {
                Verdict::Failed(format!("hung: no result after {} s", limit.as_secs()))
            }
        }
    }

    /// Lets the process end, which is when the simulator looks for leaks.
    pub(super) fn finish(&mut self, limit: Duration) -> Result<(), String> {
        drop(self.child.stdin.take());
        match self.wait(limit) {
            Event::Ended(status) if status.success() => Ok(()),
            Event::Ended(status) => Err(format!("the process failed on its way out ({status})")),
            Event::Verdict(_) => Err("the test returned twice; a forked child must exit".into()),
            Event::TimedOut => Err(format!(
                "the process hung on its way out for {} s",
                limit.as_secs()
            )),
        }
    }

    fn wait(&mut self, limit: Duration) -> Event {
        let deadline = Instant::now() + limit;
        while Instant::now() < deadline {
            match self.lines.recv_timeout(POLL) {
                Ok(line) => match self.read(&line) {
                    Some(verdict) => return Event::Verdict(verdict),
                    None => continue,
                },
                Err(RecvTimeoutError::Disconnected) => thread::sleep(POLL),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Ok(Some(status)) = self.child.try_wait() {
                let end = Instant::now() + LAST_WORDS;
                while let Ok(line) = self
                    .lines
                    .recv_timeout(end.saturating_duration_since(Instant::now()))
                {
                    self.read(&line);
                }
                return Event::Ended(status);
            }
        }
        Event::TimedOut
    }

    /// Keeps a line of output, and gives the verdict that it ends in, if any.
    fn read(&mut self, line: &str) -> Option<Verdict> {
        let (text, verdict) = line
            .split_once(MARK)
            .map_or((line, None), |(text, end)| (text, Some(end)));
        if verdict.is_none() || !text.is_empty() {
            if self.echo {
                eprintln!("{text}");
            } else {
                self.output.extend([text, "\n"]);
            }
        }
        Some(match verdict?.split_once(' ')? {
            ("passed", _) => Verdict::Passed,
            ("skipped", why) => Verdict::Skipped(why.to_owned()),
            (_, why) => Verdict::Failed(why.to_owned()),
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        // A process that is stuck in the driver may never end, and must not hold up the other tests.
        let deadline = Instant::now() + Duration::from_secs(10);
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            thread::sleep(POLL);
        }
    }
}
