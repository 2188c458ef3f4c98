//! The `hotplate` command. Each subcommand is a file with its arguments and a `run`.

mod cluster;
mod convert;
mod crds;
mod gather;
mod logs;
mod operator;
mod output;
mod pack;
mod rehearsal;
mod render;
mod report;
mod validate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs OpenStack Heat (HOT) templates from Kubernetes, without Heat.
#[derive(Parser)]
#[command(name = "hotplate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Operator(Box<operator::Args>),
    Crds(crds::Args),
    Validate(validate::Args),
    Render(render::Args),
    Pack(pack::Args),
    Logs(logs::Args),
    Convert(convert::Args),
}

/// Why a command ends with exit code 1.
#[derive(Debug)]
pub enum Failure {
    Message(String),
    /// The command has already printed what is wrong.
    Reported,
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Message(error.to_string())
    }
}

fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::Operator(args) => operator::run(*args),
        Command::Crds(args) => crds::run(args),
        Command::Validate(args) => validate::run(args),
        Command::Render(args) => render::run(args),
        Command::Pack(args) => pack::run(args),
        Command::Logs(args) => logs::run(args),
        Command::Convert(args) => convert::run(args),
    }
}

pub fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Message(message)) => {
            anstream::eprintln!("error: {message}");
            ExitCode::FAILURE
        }
        Err(Failure::Reported) => ExitCode::FAILURE,
    }
}
