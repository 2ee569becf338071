//! Finds and runs the system's disk tools.

use std::env;
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Error;

/// An ordinary user's PATH often lacks these.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr/sbin", "/sbin"];

pub struct Tool {
    program: &'static str,
    command: Command,
}

impl Tool {
    pub fn new(program: &'static str, package: &'static str) -> Result<Self, Error> {
        let found = env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .chain(SYSTEM_FOLDERS.map(PathBuf::from))
            .map(|folder| folder.join(program))
            .find(|candidate| candidate.is_file())
            .ok_or(Error::MissingTool { program, package })?;
        let mut command = Command::new(found);
        command.env("LC_ALL", "C");
        Ok(Self { program, command })
    }

    /// Adds fixed arguments, separated by spaces.
    pub fn words(mut self, words: &'static str) -> Self {
        self.command.args(words.split(' '));
        self
    }

    pub fn option(mut self, name: &'static str, value: impl Display) -> Self {
        self.command.arg(name).arg(value.to_string());
        self
    }

    /// Adds a path, which must be absolute so that it cannot pass for an option.
    pub fn path(mut self, path: &Path) -> Self {
        self.command.arg(path);
        self
    }

    /// Gives `input` to the tool, and returns what it printed.
    pub fn run(mut self, input: &[u8]) -> Result<String, Error> {
        let failed = |message: String| Error::Tool { program: self.program, message };
        let piped =
            self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().map_err(|error| failed(error.to_string()))?;
        let written = child.stdin.take().expect("it is piped").write_all(input);
        let output = child.wait_with_output().map_err(|error| failed(error.to_string()))?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            return Err(failed(format!("{} ({})", complaint.trim(), output.status)));
        }
        written.map_err(|error| failed(error.to_string()))?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
