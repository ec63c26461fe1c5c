//! `daveloop completions` and `daveloop man`, both made from the same definitions as `--help`.

use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

use super::Cli;
use crate::view::Stream;

pub fn completions(shell: clap_complete::Shell) -> u8 {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "daveloop", &mut script);
    Stream::Stdout.write(&script);
    0
}

pub fn man() -> Result<u8> {
    let mut page = Vec::new();
    Man::new(Cli::command()).render(&mut page)?;
    Stream::Stdout.write(&page);
    Ok(0)
}
