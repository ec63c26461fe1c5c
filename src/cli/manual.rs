//! `daveloop completions` and `daveloop man`, both made from the same definitions as `--help`.

use anyhow::Result;
use clap_mangen::Man;

use crate::view::PrintTarget;

pub fn completions(shell: clap_complete::Shell, mut definition: clap::Command) -> u8 {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition, "daveloop", &mut script);
    PrintTarget::Stdout.write(&script);
    0
}

pub fn man(definition: clap::Command) -> Result<u8> {
    let mut page = Vec::new();
    Man::new(definition).render(&mut page)?;
    PrintTarget::Stdout.write(&page);
    Ok(0)
}
