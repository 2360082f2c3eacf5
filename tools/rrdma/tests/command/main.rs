// SPDX-License-Identifier: GPL-2.0

//! The built command, run against a mock of the kernel.

mod cli;
mod decode;
mod dev;
mod dump;
mod fabric;
mod filter;
mod latency;
mod read;
mod record;
mod vectors;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::{fs, process, thread};

use record::Record;

/// Returns a path for this run alone.
fn scratch(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{name}", process::id()))
}

static MOCK: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = scratch("mock.so");
    let status = Command::new("cc")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args([
            "-shared",
            "-fPIC",
            "-Wall",
            "-Werror",
            "-I../../include/uapi",
        ])
        .args(["tests/command/mock.c", "-o"])
        .arg(&built)
        .status();
    assert!(status.expect("these tests need a C compiler").success());
    // Runs share one copy, and a rename never shows another of them half a file.
    let shared = built.with_file_name("rrdma-mock.so");
    fs::rename(built, &shared).unwrap();
    shared
});

/// Returns the command with the mock in place and pipes for its three streams.
fn rrdma(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rrdma"));
    command.args(line.split_whitespace());
    command.env("LD_PRELOAD", &*MOCK).env("TZ", "UTC-2");
    command.stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

struct Outcome {
    code: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
}

impl Outcome {
    fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            code: output.status.code(),
            stdout: output.stdout,
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Returns the output of a command that succeeded.
    fn text(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        std::str::from_utf8(&self.stdout).unwrap()
    }

    fn json_lines(&self) -> Vec<serde_json::Value> {
        let parse = |line| serde_json::from_str(line).expect(line);
        self.text().lines().map(parse).collect()
    }

    #[track_caller]
    fn assert_fails(&self, code: i32, message: &str) {
        let said = &self.stderr;
        assert!(
            said.starts_with("rrdma: ") && said.contains(message),
            "{said}"
        );
        assert_eq!((self.code, said.lines().count()), (Some(code), 1), "{said}");
        assert!(self.stdout.is_empty());
    }
}

/// Runs a command on a stream of `records`, after which the device goes away.
fn replay(command: &mut Command, records: &[Record]) -> Outcome {
    let mut child = command.spawn().unwrap();
    let mut stream = child.stdin.take().unwrap();
    thread::scope(|scope| {
        // Small writes to a pipe are atomic, so a read gets whole records. The command may leave
        // before the last, and that is no error.
        scope.spawn(move || {
            records
                .iter()
                .try_for_each(|record| stream.write_all(&record.0))
        });
        Outcome::of(child)
    })
}

fn dump(options: &str, records: &[Record]) -> Outcome {
    replay(&mut rrdma(&format!("mad dump mock0 {options}")), records)
}

/// Runs a command with `input` on its standard input, which it need not read to the end.
fn feed(command: &mut Command, input: &[u8]) -> Outcome {
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        Outcome::of(child)
    })
}

/// A xorshift generator, so that a failure can be repeated.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % bound
    }
}

#[test]
fn version_help_and_usage() {
    let run = |line| replay(&mut rrdma(line), &[]);
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(run("-V").text(), format!("rrdma {version}\n"));
    assert_eq!(run("-j -V").json_lines()[0]["version"], version);
    assert!(run("mad help").text().starts_with("Usage: rrdma mad dump"));
    run("link").assert_fails(2, "there is no object link; see `rrdma help`");
}
