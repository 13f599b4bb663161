//! Running the command as a user would.

use std::io;
use std::process::Command;

use serde_json::Value;

use crate::harness;

/// The command with these arguments, whatever the developer's own colour settings are.
pub fn cuspan(arguments: &str) -> Command {
    let mut command = harness::program("cuspan");
    command
        .args(arguments.split_whitespace())
        .env_remove("NO_COLOR")
        .env_remove("CLICOLOR_FORCE");
    command
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

pub trait Expect {
    /// Runs the command, which must end with `status`.
    fn exits(&mut self, status: i32) -> io::Result<Printed>;

    fn json(&mut self, status: i32) -> io::Result<Value>;
}

impl Expect for Command {
    fn exits(&mut self, status: i32) -> io::Result<Printed> {
        let output = self.output()?;
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
        assert_eq!(
            output.status.code(),
            Some(status),
            "{self:?}\n{stdout}{stderr}"
        );
        Ok(Printed { stdout, stderr })
    }

    fn json(&mut self, status: i32) -> io::Result<Value> {
        Ok(serde_json::from_str(
            &self.arg("--json").exits(status)?.stdout,
        )?)
    }
}

/// Wherever its lines were broken.
#[track_caller]
pub fn assert_says(text: &str, wanted: &str) {
    let unbroken = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(unbroken.contains(wanted), "{wanted:?} is not in:\n{text}");
}

/// The names of an object's fields, in alphabetical order.
pub fn fields(object: &Value) -> String {
    let mut names: Vec<&str> = object
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.as_str())
        .collect();
    names.sort_unstable();
    names.join(" ")
}

#[track_caller]
pub fn list(array: &Value) -> &[Value] {
    array.as_array().expect("an array")
}
