use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Outcome, Verdict, print};

/// Print a script that completes commands and options in your shell
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  source <(heddle completions bash)\n  \
    heddle completions zsh > ~/.zfunc/_heddle\n  \
    heddle completions fish > ~/.config/fish/completions/heddle.fish")]
pub(super) struct Args {
    /// Which shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(super) fn run(args: &Args) -> Outcome {
    // The generator would panic if its reader went away.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "heddle", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())?;
    Ok(Verdict::Good)
}
